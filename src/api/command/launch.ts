// What commands, processes and terminals share.
import { fingerprintOf, randomSubmission, submissionFor } from "../../actors/identity.js";
import type { Identity } from "../../contract/guest.js";
import type { Command, Variables } from "../../contract/values.js";
import type { Context } from "../context.js";

export interface LaunchInput {
  /** An array is short for `{ kind: "argv", argv }`. */
  command: Command | readonly string[];
  /** Relative to the guest user's home, which is also the default. */
  cwd?: string | undefined;
  env?: Variables | undefined;
}

export function identify(
  { runtime }: Context,
  purpose: string,
  key: string | undefined,
  input: () => unknown,
): Identity {
  if (key === undefined) return { id: randomSubmission() };
  return {
    id: submissionFor(runtime.origin.scope, purpose, key),
    fingerprint: fingerprintOf(key, input()),
    sender: randomSubmission(),
  };
}
