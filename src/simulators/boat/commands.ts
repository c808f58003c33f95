// Running a command, and the history that Boat keeps of it.
import * as z from "zod";
import type { Route } from "../kit/http.js";
import type { Account } from "./account.js";
import { detachedRoutes } from "./detached.js";
import { BoatRefusal, bodyOf, guestRefusal, hex, queryOf, success } from "./envelopes.js";
import { Run } from "./run.js";
import type { Sandbox } from "./sandbox.js";

const LONGEST_COMMAND = 131_071;
/** Boat keeps 90 days of history. A fixed length keeps a long test's memory flat. */
const HISTORY_LENGTH = 1000;

const commandBody = z.object({
  command: z.string().min(1),
  cwd: z.string().optional(),
  timeoutSeconds: z.int().min(1).max(600).default(30),
  detached: z.boolean().default(false),
  stream: z.literal(false, "the simulator does not stream a waiting command").optional(),
});
const historyQuery = z.strictObject({
  q: z.string().max(200).default(""),
  limit: z.coerce.number().int().min(1).max(100).default(100),
  cursor: z.string().optional(),
});

interface HistoryRecord {
  readonly commandId: string;
  readonly sandboxId: string;
  readonly command: string;
  readonly mode: "sync" | "detached";
  readonly startedAt: string;
}

function outcomeOf({ exitCode, output: { stdout, stderr } }: Run): object {
  return {
    status: exitCode === null ? "running" : "exited",
    exitCode,
    stdoutBytes: stdout.end,
    stderrBytes: stderr.end,
    outputTruncated: stdout.truncated || stderr.truncated,
  };
}

async function waitFor(run: Run, seconds: number): Promise<object> {
  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    void run.terminate();
  }, seconds * 1000).unref();
  await run.ended;
  clearTimeout(timer);
  const { stdout, stderr } = run.output;
  return {
    success: run.exitCode === 0 && !timedOut,
    exitCode: run.exitCode,
    timedOut,
    stdout: stdout.from(0).toString(),
    stderr: stderr.from(0).toString(),
    stdoutTruncated: stdout.truncated,
    stderrTruncated: stderr.truncated,
  };
}

export function commandRoutes(route: Route, account: Account): void {
  const { clock } = account.kit;
  const histories = new WeakMap<Sandbox, HistoryRecord[]>();
  const detach = detachedRoutes(route, account);

  const remember = (sandbox: Sandbox, run: Run, record: HistoryRecord): void => {
    const history = histories.get(sandbox) ?? [];
    histories.set(sandbox, history);
    history.unshift(Object.assign(record, outcomeOf(run)));
    history.splice(HISTORY_LENGTH);
    void run.ended.then(() => Object.assign(record, outcomeOf(run), { finishedAt: clock.iso() }));
  };

  route("POST /sandboxes/:id/commands", "exec", async (c) => {
    const body = await bodyOf(c, commandBody, { timeoutSeconds: "invalid_timeout" });
    const { command, cwd, timeoutSeconds, detached } = body;
    const sandbox = await account.guestFor(c, "command");
    if (Buffer.byteLength(command) > LONGEST_COMMAND)
      throw guestRefusal("E2BIG: argument list too long, posix_spawn 'bash'");
    const lostGuest = new BoatRefusal(502, "sandbox_direct_failed", "The guest did not answer.");
    const run = await Run.start(sandbox, command, cwd).catch(() => Promise.reject(lostGuest));

    const started = { commandId: `cmd_${hex(16)}`, startedAt: clock.iso() };
    const mode = detached ? "detached" : "sync";
    if (sandbox.blueprint.monitoring)
      remember(sandbox, run, { ...started, sandboxId: sandbox.id, command, mode });
    if (detached) {
      const processId = detach(sandbox, run);
      const payload = { success: true, processId, pid: processId, command, ...started };
      return success("command.started", payload);
    }

    const result = await waitFor(run, timeoutSeconds);
    if (sandbox.machine.status() === "stopped") throw lostGuest;
    const nothing = { success: false, exitCode: null, timedOut: false, stdout: "", stderr: "" };
    const shown = c.get("request").fault === "end-early" ? nothing : result;
    return success("command.finished", { ...shown, ...started, finishedAt: clock.iso() });
  });

  route("GET /sandboxes/:id/command-history", "other", (c) => {
    const { q, limit, cursor } = queryOf(c, historyQuery);
    const history = histories.get(account.find(c.req.param("id"))) ?? [];
    const rest = history
      .slice(history.findIndex(({ commandId }) => commandId === cursor) + 1)
      .filter(({ command }) => command.includes(q));
    const nextCursor = rest.length > limit ? rest[limit - 1]?.commandId : null;
    return success("command.list", { commands: rest.slice(0, limit), nextCursor });
  });
}
