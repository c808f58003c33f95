// Following and stopping a detached command.
import { once } from "node:events";
import { Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import * as z from "zod";
import type { Clock } from "../kit/clock.js";
import type { HttpContext, Route } from "../kit/http.js";
import type { Account } from "./account.js";
import { guestRefusal, queryOf, success } from "./envelopes.js";
import { type Run, STREAMS } from "./run.js";
import type { Sandbox } from "./sandbox.js";

const HEARTBEAT_MS = 15_000;
const CONNECTION_MS = 600_000;

const offset = z.coerce.number().int().min(0).default(0);
const streamQuery = z.object({ stdoutOffset: offset, stderrOffset: offset });

/** The text of some bytes, less an unfinished last character, and how many bytes that is. */
function wholeCharacters(bytes: Buffer, isLast: boolean): { data: string; length: number } {
  if (isLast) return { data: bytes.toString(), length: bytes.length };
  const decoder = new StringDecoder();
  const data = decoder.write(bytes);
  const length = decoder.end() ? bytes.findLastIndex((byte) => byte >= 0xc0) : bytes.length;
  return { data, length };
}

/** Gives false if the time passed with no change. */
async function changes(run: Run, clock: Clock): Promise<boolean> {
  const silence = new AbortController();
  const cancel = clock.after(HEARTBEAT_MS, () => silence.abort());
  await once(run.events, "change", { signal: silence.signal }).catch(() => {});
  cancel();
  return !silence.signal.aborted;
}

async function* frames(
  run: Run,
  processId: number,
  at: z.output<typeof streamQuery>,
  clock: Clock,
): AsyncGenerator<object> {
  const closesAt = clock.now() + CONNECTION_MS;
  yield { type: "attached", processId, ...at };
  while (clock.now() < closesAt) {
    const { exitCode } = run;
    const news = STREAMS.flatMap((type) => {
      const key = `${type}Offset` as const;
      const bytes = run.output[type].from(at[key]);
      const { data, length } = wholeCharacters(bytes, exitCode !== null);
      if (length === 0) return [];
      at[key] = run.output[type].end - bytes.length + length;
      return [{ type, data, nextOffset: at[key] }];
    });
    yield* news;
    if (exitCode !== null) {
      yield { type: "exit", status: "exited", exitCode, signal: null, ...at };
      return;
    }
    if (news.length === 0 && run.exitCode === null && !(await changes(run, clock)))
      yield { type: "heartbeat" };
  }
  yield { type: "reconnect", ...at };
}

/** Returns the function that numbers a new detached command. */
export function detachedRoutes(
  route: Route,
  account: Account,
): (sandbox: Sandbox, run: Run) => number {
  const runs = new WeakMap<Sandbox, { boot: number; list: Run[] }>();
  /** Numbers start again after a stop, so an old one can come to name another process. */
  const runsOf = (sandbox: Sandbox): Run[] => {
    const known = runs.get(sandbox);
    const current = known?.boot === sandbox.boots ? known : { boot: sandbox.boots, list: [] };
    runs.set(sandbox, current);
    return current.list;
  };
  const named = async (c: HttpContext): Promise<{ run: Run; processId: number }> => {
    const processId = Number(c.req.param("process"));
    const run = runsOf(await account.guestFor(c, "command"))[processId - 1];
    if (!run) throw guestRefusal(`Process ${processId} was not started by a detached command.`);
    return { run, processId };
  };

  route("GET /sandboxes/:id/commands/:process/stream", "other", async (c) => {
    const { run, processId } = await named(c);
    const lines = Readable.from(frames(run, processId, queryOf(c, streamQuery), account.kit.clock));
    const body = lines.map((frame: object) => Buffer.from(`${JSON.stringify(frame)}\n`));
    return new Response(body, { headers: { "content-type": "application/x-ndjson" } });
  });

  route("DELETE /sandboxes/:id/commands/:process", "other", async (c) => {
    const { run, processId } = await named(c);
    const signaled = run.exitCode === null;
    if (signaled) await run.terminate();
    return success("command.stopped", { processId, running: false, signaled, command: null });
  });

  return (sandbox, run) => runsOf(sandbox).push(run);
}
