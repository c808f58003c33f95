import * as z from "zod";
import { failAtExit } from "../../actors/process-log.js";
import type { SandboxActor } from "../../actors/sandbox.js";
import { waitForPort as listening } from "../../actors/watch.js";
import { parse } from "../../contract/parse.js";
import { optionsOf, signalOptions, type SignalOptions } from "../options.js";
import * as schema from "../schemas.js";
import { actorOf, type ProcessHandle, type TerminalHandle } from "./handle.js";

/** The options of `box.waitForPort()`. */
export interface PortOptions extends SignalOptions {
  /** Default 60. */
  timeoutSeconds?: number | undefined;
  /** The server. If it ends first, the wait rejects at once, with the end of its log. */
  process?: ProcessHandle<"text" | "bytes"> | TerminalHandle | undefined;
}

const portOptions = signalOptions.extend({
  timeoutSeconds: schema.seconds.default(60),
  process: z
    .custom<object>((handle) => actorOf(handle as object), "expected the handle of a process")
    .transform(actorOf)
    .optional(),
});

export async function waitForPort(
  sandbox: SandboxActor,
  given: unknown,
  options: unknown,
): Promise<void> {
  const { runtime } = sandbox;
  const { signal, timeoutSeconds, process } = optionsOf(runtime, portOptions, options);
  const port = parse(schema.port, given, "port");
  if (!process) return listening(sandbox, port, { signal, timeoutSeconds });
  const race = new AbortController();
  const either = (): Promise<void> =>
    Promise.race([
      listening(sandbox, port, { signal: race.signal, timeoutSeconds }),
      failAtExit(process, port, race.signal),
    ]);
  await runtime.caller.scoped(signal, either).finally(() => race.abort());
}
