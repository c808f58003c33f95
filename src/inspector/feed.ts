import { setTimeout } from "node:timers/promises";
import type { Entry, History } from "./history.js";

/** Changes are sent in batches, so that a burst costs the page only a few redraws a second. */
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
 * The updates for one page. Nothing is queued for a slow page: entries are read from the history
 * when it is ready. A reset after `limit` entries bounds the page's memory too. Once the signal
 * aborts, it yields what is left and ends.
 */
export async function* feed(
  history: History,
  source: Source,
  signal: AbortSignal,
): AsyncGenerator<Update> {
  let start = -Infinity;
  let sent = -1;
  while (sent < history.count) {
    const from = sent;
    sent = history.count;
    if (sent - start > history.limit) {
      start = sent;
      const entries = history.all();
      yield { entries, reset: { ...source, dropped: start - entries.length } };
    } else {
      yield { entries: history.since(from) };
    }
    await setTimeout(BATCH_MS, undefined, { signal })
      .then(() => history.reaches(sent, signal))
      .catch(() => undefined);
  }
}
