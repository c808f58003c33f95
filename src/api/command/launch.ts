// What commands, processes and terminals share.
import { fingerprintOf, randomSubmission, submissionFor } from "../../actors/identity.js";
import type { Identity } from "../../contract/guest.js";
import type { Command, Variables } from "../../contract/values.js";
import type { Context } from "../context.js";

export interface LaunchInput {
  /** A string runs in bash, or in sh without it. An array is literal arguments, read by no shell. */
  command: Command | readonly string[] | string;
  /** Relative to the guest user's home, which is also the default. */
  cwd?: string | undefined;
  env?: Variables | undefined;
  /** Runs it as this user, where the guest user is root or has sudo. Needs Python 3. */
  user?: string | undefined;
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
