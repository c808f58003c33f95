import { setTimeout } from "node:timers/promises";
import type { Entry, History } from "./history.js";

/** Changes are sent in batches, so that a storm of them costs the page a few redraws a second. */
const BATCH_MS = 50;

/** Where a history comes from. */
export interface Source {
  /** The provider's name, or the file's. */
  readonly name: string;
  readonly isLive: boolean;
}

export interface Update {
  readonly entries: readonly Entry[];
  /** Present when these entries replace all that the page holds. */
  readonly reset?: Source & { readonly dropped: number };
}

/**
 * What one page is sent. Nothing is queued for a slow page: it is read from the history when the
 * page is ready. Starting over after `limit` entries keeps the page's memory bounded too.
 */
export async function* feed(
  history: History,
  source: Source,
  signal: AbortSignal,
): AsyncGenerator<Update> {
  for (;;) {
    const start = history.count;
    const entries = history.all();
    yield { entries, reset: { ...source, dropped: start - entries.length } };
    for (let sent = start; ;) {
      await history.reaches(sent, signal);
      await setTimeout(BATCH_MS, undefined, { signal });
      if (history.count - start > history.limit) break;
      const added = history.since(sent);
      sent += added.length;
      yield { entries: added };
    }
  }
}
