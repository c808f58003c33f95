// What commands, processes and terminals share.
import {
  fingerprintOf,
  type Identity,
  randomSubmission,
  submissionFor,
} from "../../actors/identity.js";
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
  if (key === undefined) return { submission: randomSubmission() };
  return {
    submission: submissionFor(runtime.origin.scope, purpose, key),
    fingerprint: fingerprintOf(key, input()),
  };
}
