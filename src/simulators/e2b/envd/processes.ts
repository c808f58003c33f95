import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { type HttpContext, Refusal } from "../../kit/http.js";
import type { Kit } from "../../kit/kit.js";
import type { SimulatorAction } from "../../kit/types.js";
import { bodyOf, jsonIn } from "../requests.js";
import type { Sandbox } from "../sandbox.js";
import { frame, lastFrame, messagesOf, RpcError, streamed, streamOf, unary } from "./connect.js";
import { eventsOf } from "./events.js";
import { Program } from "./program.js";
import type { EnvdRoute } from "./proxy.js";

/** How long a process can still be connected to after its exit. */
const KEPT_MS = 30_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** How many messages of input may be on their way. */
const INPUT_WINDOW = 64;

const selection = z.object({ process: z.object({ pid: z.int() }) });
const input = z.object({ stdin: z.string().default("") });
const startSchema = z.object({
  process: z.object({
    cmd: z.string(),
    args: z.array(z.string()).default([]),
    envs: z.record(z.string(), z.string()).default({}),
    cwd: z.string().optional(),
  }),
  stdin: z.boolean().default(true),
  pty: z.undefined("terminals are not simulated").optional(),
});
const inputEventSchema = z.object({
  start: selection.optional(),
  data: z.object({ input }).optional(),
});
const signalSchema = selection.extend({ signal: z.enum(["SIGNAL_SIGTERM", "SIGNAL_SIGKILL"]) });

function programOf(sandbox: Sandbox, { process: { pid } }: z.output<typeof selection>): Program {
  const program = sandbox.programs.get(pid);
  if (program) return program;
  throw new RpcError("not_found", `process with pid ${pid} not found`);
}

function liveProgramOf(sandbox: Sandbox, selected: z.output<typeof selection>): Program {
  const program = programOf(sandbox, selected);
  if (!program.hasEnded) return program;
  throw new RpcError("not_found", `process with pid ${program.pid} not found`);
}

async function requestOf<Output>(c: HttpContext, schema: z.ZodType<Output>): Promise<Output> {
  let last = "";
  for await (const text of messagesOf(c.env.incoming)) last = text;
  return jsonIn(last, schema);
}

const limitOf = (c: HttpContext): number => Number(c.req.header("connect-timeout-ms") ?? 0);

/** A process with no time limit counts as a channel, so faults aimed at commands skip it. */
const actionOfStart = (c: HttpContext): SimulatorAction => (limitOf(c) > 0 ? "exec" : "other");

function admitChannel(kit: Kit, c: HttpContext): void {
  if (kit.blocksChannels)
    throw new Refusal(502, "No channel is served while a fault waits for a guest's requests");
  kit.addChannel(c.env.incoming.socket);
}

async function start(kit: Kit, c: HttpContext, sandbox: Sandbox): Promise<Response> {
  const { process: config, stdin } = await requestOf(c, startSchema);
  const env = { LOGNAME: "user", E2B_SANDBOX: "true", ...sandbox.envVars };
  if (sandbox.phase !== "running") throw new RpcError("internal", "the sandbox has stopped");
  const program = await Program.start(sandbox.machine, config, env);
  sandbox.programs.set(program.pid, program);
  if (!stdin) program.closeStdin();
  // The limit holds whether or not the stream is still there.
  const expire = (): void => void program.kill("SIGNAL_SIGKILL").catch(() => {});
  const limit = Math.min(limitOf(c), LONGEST_TIMER_MS);
  const timer = limit > 0 ? setTimeout(expire, limit).unref() : undefined;
  void program.ended.then(() => {
    clearTimeout(timer);
    kit.clock.after(KEPT_MS, () => {
      if (sandbox.programs.get(program.pid) === program) sandbox.programs.delete(program.pid);
    });
  });
  return eventsOf(c, program, kit.settings.latencyMs / 2);
}

/** Its one reply comes when the request ends, which leaves the process's stdin open. */
async function streamInput(kit: Kit, c: HttpContext, sandbox: Sandbox): Promise<Response> {
  const legMs = kit.settings.latencyMs / 2;
  const writes: Promise<void>[] = [];
  const { fault = "delay" } = c.get("request");
  let program: Program | undefined;
  // Any other fault acts on the reply, so skip the input and reply at once.
  for await (const text of fault === "delay" ? messagesOf(c.env.incoming) : []) {
    const event = jsonIn(text, inputEventSchema);
    if (event.start) program = liveProgramOf(sandbox, event.start);
    if (!event.data) continue;
    if (!program) throw new RpcError("invalid_argument", "no process has been selected");
    const [target, bytes] = [program, Buffer.from(event.data.input.stdin, "base64")];
    const write = legMs > 0 ? sleep(legMs).then(() => target.write(bytes)) : target.write(bytes);
    write.catch(() => {});
    if (writes.push(write) > INPUT_WINDOW) await writes.shift();
  }
  await Promise.all(writes);
  return streamOf(frame({}), lastFrame());
}

export function processRoutes(route: EnvdRoute, kit: Kit): void {
  const rpc = <Body>(
    method: string,
    schema: z.ZodType<Body>,
    answer: (sandbox: Sandbox, body: Body) => Promise<void> | object | void,
  ): void =>
    route(`POST /process.Process/${method}`, "other", (c, sandbox) =>
      unary(bodyOf(c, schema).then((body) => answer(sandbox, body))),
    );

  route("POST /process.Process/Start", actionOfStart, (c, sandbox) => {
    if (actionOfStart(c) === "other") admitChannel(kit, c);
    return streamed(start(kit, c, sandbox));
  });
  route("POST /process.Process/StreamInput", "other", (c, sandbox) => {
    admitChannel(kit, c);
    return streamed(streamInput(kit, c, sandbox));
  });
  route("POST /process.Process/Connect", "other", (c, sandbox) =>
    streamed(
      requestOf(c, selection).then((selected) =>
        eventsOf(c, programOf(sandbox, selected), kit.settings.latencyMs / 2),
      ),
    ),
  );
  rpc("SendInput", selection.extend({ input }), (sandbox, body) =>
    liveProgramOf(sandbox, body).write(Buffer.from(body.input.stdin, "base64")),
  );
  rpc("CloseStdin", selection, (sandbox, body) => liveProgramOf(sandbox, body).closeStdin());
  rpc("SendSignal", signalSchema, (sandbox, body) =>
    liveProgramOf(sandbox, body).kill(body.signal),
  );
  rpc("List", z.object({}), ({ programs }) => ({
    processes: [...programs.values()]
      .filter(({ hasEnded }) => !hasEnded)
      .map(({ pid, config }) => ({ pid, config })),
  }));
}
