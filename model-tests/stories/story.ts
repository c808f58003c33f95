// A story plays a list of chart events through the promise API, on a virtual clock, and judges it.
import { setImmediate } from "node:timers/promises";
import { Beachside, type BeachsideError, type ConnectOptions } from "beachside";
import { vi } from "vitest";
import type { FakeProvider } from "../fake/provider.js";

export interface Story {
  /** What can happen, written by hand so that a chart which forgets an event is still sent it. */
  readonly events: readonly string[];
  /** Histories that no path through the chart spells, such as an answer that has no event. */
  readonly cases?: readonly (readonly string[])[];
  /** What else random histories mix in, such as changes that nobody reads, and slow reads. */
  readonly noise?: readonly string[];
  /** Gives everything that was observed. Throws a `Violation` if any of it was wrong. */
  play(events: readonly string[]): Promise<string[]>;
}

export class Violation extends Error {}

/** No call may give up sooner than the shorter one. A few steps can use them up. */
export const BUDGETS = { waitSeconds: 60, reconcileSeconds: 30 };
/** Only `timePasses` uses these up. */
export const AMPLE_BUDGETS = { waitSeconds: 3600, reconcileSeconds: 3600 };
/** Longer than the longest pause between two polls. */
const BEAT_MS = 2100;

export function useVirtualClock() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date", "performance"] });
}

export function connect(provider: FakeProvider, options: ConnectOptions) {
  // A request stays open for as long as the story holds it.
  return Beachside.connect(provider.adapter({ resumesFailed: true }), {
    requestSeconds: 7 * 86_400,
    ...options,
  });
}

/** Lets the client do all that it can in a few polls. */
export async function quiesce(beatMs = BEAT_MS) {
  for (let beat = 0; beat < 3; beat += 1) {
    await setImmediate();
    vi.advanceTimersByTime(beatMs);
  }
  await setImmediate();
}

/** Lets every budget run out. */
export function timePasses({ waitSeconds }: typeof BUDGETS) {
  return quiesce(waitSeconds * 1000);
}

/** What a story saw, in order, and the first rule that was broken. */
export class Record {
  readonly lines: string[] = [];
  #broken: string | undefined;

  note(line: string) {
    this.lines.push(line);
  }

  /** Listeners cannot throw, so a broken rule waits for `verdict`. */
  require(holds: unknown, rule: string) {
    if (!holds) this.#broken ??= `${rule}\n  ${this.lines.join("\n  ")}`;
  }

  verdict() {
    if (this.#broken) throw new Violation(this.#broken);
  }
}

export function ending(error: BeachsideError | undefined) {
  return error ? `rejects with ${error.code}/${error.effect}` : "resolves";
}
