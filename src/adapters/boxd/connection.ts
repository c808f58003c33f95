import type { Api } from "./api.js";
import type { Settings } from "./settings.js";

/** What every port of a session works with. */
export interface Connection {
  readonly api: Api;
  /** The org's id. Names can repeat, so only this is sent. */
  readonly org: string;
  readonly settings: Settings;
}

/** boxd has no idempotency keys, so a name is how a lost create is found again. */
export function nameFor(submission: string): string {
  return `bs-${submission}`;
}
