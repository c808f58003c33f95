// What stays open in a sandbox under a name: shells, interpreters and servers.
import { sh } from "beachside";
import type { Move } from "../turn.js";
import { deadlineSeconds, line } from "./commands.js";
import { onWorker } from "./sandboxes.js";

export const SESSION_MOVES: Record<string, Move> = {
  shell: {
    weight: 6,
    calls: 2,
    sends: ["exec"],
    take: onWorker(async (turn, box) => {
      const shell = await turn.call("open shell", box.id, (options) =>
        box.shells.open({ name: "main" }, options),
      );
      const { log, mark } = line(turn, turn.name);
      const script = sh`echo >> ${log}; printf %s ${turn.name}`;
      const run = (options: object) => shell!.run(script, { ...options, deadlineSeconds });
      const output = shell && (await turn.call("run in shell", box.id, run, { mark }));
      turn.expect(!output || output.stdoutText() === turn.name, "it printed another run's output");
    }),
  },
  interpreter: {
    weight: 2,
    calls: 2,
    sends: ["exec"],
    take: onWorker(async (turn, box) => {
      const open = (options: object) => box.interpreters.open({ name: "python" }, options);
      const python = await turn.call("open interpreter", box.id, open);
      const { log, mark } = line(turn, turn.name);
      const code = `with open(${JSON.stringify(log)}, "a") as log: print(file=log)\nprint("${turn.name}", end="")`;
      const run = (options: object) => python!.run(code, { ...options, deadlineSeconds });
      const cell = python && (await turn.call("run cell", box.id, run, { mark }));
      turn.expect(!cell || cell.stdout === turn.name, "it printed another cell's output");
    }),
  },
  "named process": {
    weight: 2,
    calls: 3,
    sends: ["exec"],
    take: onWorker(async (turn, box) => {
      const input = { name: "server", command: ["sleep", "600"] };
      const server = await turn.call("ensure process", box.id, (options) =>
        box.processes.ensure(input, options),
      );
      if (!server) return;
      await turn.call("read logs", box.id, async (options) => (await server.logs(options)) === "");
      const all = await turn.call("list processes", box.id, (options) =>
        box.processes.list(options),
      );
      const running = all?.filter(({ name, state }) => name === "server" && state === "running");
      turn.expect((running?.length ?? 0) <= 1, "two processes run under one name");
      await server.disconnect();
    }),
  },
};
