// Commands and processes. Each run, and each line of input, appends a line to a file on this machine.
import { existsSync, readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import type { SandboxHandle } from "beachside";
import type { Move, Turn } from "../turn.js";
import { env, onWorker } from "./sandboxes.js";

/** No machine is slow enough to reach it. */
export const deadlineSeconds = 120;

/** A mark that is made by appending its name to `log`. */
export function line(turn: Turn, name: string, mayBeMissing = false) {
  const log = join(turn.world.outbox, `${name}.log`);
  const count = () => (existsSync(log) ? readFileSync(log, "utf8").split("\n").length - 1 : 0);
  return { log, count, mark: turn.mark(name, { count, mayBeMissing }) };
}

async function exec(turn: Turn, box: SandboxHandle, name: string, idempotencyKey?: string) {
  const { log, mark } = line(turn, name);
  const command = ["sh", "-c", 'echo "$0" >> "$1"; printf %s "$0"', name, log];
  const user = turn.step.pick % 10 === 0 ? userInfo().username : undefined;
  const run = (options: object) =>
    box.exec({ command, env, user, deadlineSeconds }, { ...options, idempotencyKey });
  const printed = (await turn.call(turn.step.call, box.id, run, { mark }))?.stdoutText() ?? name;
  turn.expect(printed === name, `it printed "${printed}"`);
}

/** Starts a process that copies each line of its input to the file that the line names. */
async function converse(turn: Turn, box: SandboxHandle) {
  const { name, step } = turn;
  const started = line(turn, name, true);
  const script = 'echo >> "$0"; while read -r log; do echo >> "$log"; printf .; done';
  const input = {
    command: ["sh", "-c", script, started.log],
    env,
    stdin: "pipe",
    deadlineSeconds,
  } as const;
  const start = (options: object) =>
    box.processes.start({ ...input, output: { mode: "stream" } }, options);
  const child = await turn.call("start process", box.id, start, { mark: started.mark });
  if (!child) return;

  const written = [];
  for (const index of [1, 2]) {
    const { log, mark, count } = line(turn, `${name}-input-${index}`, true);
    const write = (options: object) => child.write(`${log}\n`, options);
    if (await turn.call("write to process", child.id, write, { mark })) written.push(count);
  }
  const isClosed =
    step.pick % 3 > 0 &&
    (await turn.call("close stdin", child.id, (options) => child.closeStdin(options)));
  if (isClosed) {
    const read = async (options: object) => {
      let text = "";
      for await (const chunk of child.output(options)) text += chunk.text;
      return { text, ...(await child.wait(options)) };
    };
    const end = await turn.call("read process to its end", child.id, read);
    if (end?.exitCode === 0) {
      turn.expect(started.count() > 0 && written.every((count) => count() > 0), "input was lost");
      turn.expect(
        end.text.length >= written.length && end.text.length <= 2,
        `it printed "${end.text}"`,
      );
    }
  } else await turn.call("terminate", child.id, (options) => child.terminate(options));
  await child.disconnect();
}

/** Types one line into a terminal, whose program appends to the file that the line names. */
async function type(turn: Turn, box: SandboxHandle) {
  const started = line(turn, turn.name, true);
  const typed = line(turn, `${turn.name}-typed`, true);
  const command = ["sh", "-c", 'echo >> "$0"; read -r log && echo >> "$log"', started.log];
  const start = (options: object) =>
    box.terminals.start({ command, env, columns: 80, rows: 24 }, options);
  const terminal = await turn.call("start terminal", box.id, start, { mark: started.mark });
  if (!terminal) return;

  const write = (options: object) => terminal.write(`${typed.log}\n`, options);
  if (await turn.call("type in terminal", terminal.id, write, { mark: typed.mark })) {
    const end = await turn.call("wait for terminal", terminal.id, (options) =>
      terminal.wait(options),
    );
    turn.expect(end?.exitCode !== 0 || typed.count() > 0, "what was typed was lost");
  } else await turn.call("terminate", terminal.id, (options) => terminal.terminate(options));
  await terminal.disconnect();
}

export const COMMAND_MOVES: Record<string, Move> = {
  exec: { weight: 12, sends: ["exec"], take: onWorker((turn, box) => exec(turn, box, turn.name)) },
  "keyed exec": {
    weight: 8,
    sends: ["exec"],
    take: onWorker((turn, box) => {
      const key = `job-${turn.step.pick % 10}`;
      return exec(turn, box, `${key}-in-${box.id}`, key);
    }),
  },
  process: { weight: 4, calls: 5, sends: ["exec"], take: onWorker(converse) },
  terminal: { weight: 2, calls: 3, sends: ["exec"], take: onWorker(type) },
};
