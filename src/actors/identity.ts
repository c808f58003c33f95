// Providers and guests store these values, so how they are derived must never change.
import { createHash, createHmac, randomBytes } from "node:crypto";
import type { Identity } from "../contract/identity.js";
import type { Scope } from "../contract/references.js";

const DIGITS = 24;

/** JSON with sorted keys, so that equal input is equal text. */
function canonical(value: unknown): string {
  return JSON.stringify(value, (_, part: unknown) =>
    part !== null && typeof part === "object" && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part,
  );
}

export function randomSubmission(): string {
  return randomBytes(DIGITS / 2).toString("hex");
}

/** The same for any process that has the same scope, purpose and key. */
export function submissionFor(scope: Scope, purpose: string, key: string): string {
  const hash = createHash("sha256").update(canonical([scope, purpose, key]));
  return hash.digest("hex").slice(0, DIGITS);
}

/** Keyed by the caller's key, which the provider never sees, so env values cannot be guessed from it. */
export function fingerprintOf(key: string, input: unknown): string {
  return createHmac("sha256", key).update(canonical(input)).digest("hex").slice(0, DIGITS);
}

/** Names a command or a process: at random, or by the caller's key and input. */
export function identify(
  scope: Scope,
  purpose: string,
  key: string | undefined,
  input: () => unknown,
): Identity {
  if (key === undefined) return { id: randomSubmission() };
  const id = submissionFor(scope, purpose, key);
  return { id, fingerprint: fingerprintOf(key, input()), sender: randomSubmission() };
}
