// What commands and processes share on their way to runtime/jobs.py.
import type { Call } from "../../contract/call.js";
import type { Launch } from "../../contract/guest.js";
import type { Variables } from "../../contract/values.js";
import type { Request } from "../link.js";
import type { GuestTransport } from "../transport.js";
import { explainJob } from "./replies.js";

/** Adds the sandbox's variables, if the adapter holds them, to those of a launch. */
export type WithEnv = <Given extends Launch>(launch: Given, call: Call) => Promise<Given>;

export function withEnvOf(transport: GuestTransport): WithEnv {
  let known: Variables | undefined;
  return async (launch, call) => {
    if (!transport.env) return launch;
    known ??= await transport.env(call);
    return { ...launch, env: { ...known, ...launch.env } };
  };
}

/** The body is the script, if there is one, and then the input. */
export function startRequest(launch: Launch, input: Uint8Array | undefined, more: object): Request {
  const { command, cwd, env, user, formerFingerprints } = launch;
  const script = Buffer.from(command.kind === "shell" ? command.script : "");
  const argv = command.kind === "argv" ? command.argv : undefined;
  const shell = command.kind === "shell" ? command.shell : undefined;
  return {
    name: "jobs.start",
    identity: launch,
    args: { argv, shell, scriptBytes: script.length, cwd, env, user, formerFingerprints, ...more },
    body: input ? Buffer.concat([script, input]) : script,
    isPrivate: Object.keys(env).length > 0 || (input?.length ?? 0) > 0,
    explain: explainJob(cwd),
  };
}
