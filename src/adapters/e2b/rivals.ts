// E2B makes a sandbox for each create that races under one key. Every creator but the first kills its
// own and uses the first. Nobody kills another's, which may be in use.
import { randomUUID } from "node:crypto";
import { AdapterError, type Call, Label, type Labels, unconfirmed } from "../../adapter.js";
import type { Api } from "./api.js";
import { OwnLabel, type Sandbox, sandboxRecord } from "./records.js";

interface Attempt {
  readonly submission: string;
  /** Forgets it. Set once its create has ended. */
  timer?: NodeJS.Timeout;
}

export class Rivals {
  readonly #api: Api;
  /** This client's keyed creates whose sandboxes nobody has been handed. */
  readonly #attempts = new Map<string | undefined, Attempt>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** Gives the key's first sandbox. If a reply is lost, the lookup that follows calls `settle`. */
  async enter(
    submission: string,
    create: (labels: Labels) => Promise<Sandbox>,
    call: Call,
  ): Promise<Sandbox> {
    const attempt = randomUUID();
    this.#attempts.set(attempt, { submission });
    const ours = await create({ [OwnLabel.attempt]: attempt }).finally(() =>
      this.#forgetLater(attempt, call),
    );
    const first = await this.settle(submission, call).catch(({ message }: Error) => {
      throw unconfirmed(`A sandbox was made, but another may have its key. ${message}`);
    });
    this.#attempts.delete(attempt);
    return first && first.id !== ours.id ? first : ours;
  }

  /** Gives the oldest live sandbox, so that all clients pick the same, and kills our later ones. */
  async settle(submission: string, call: Call): Promise<Sandbox | null> {
    try {
      return await this.#keepFirst(submission, call);
    } catch (error) {
      // A rate limit gives the lookup more time, and it must still know which sandbox is ours.
      if (error instanceof AdapterError && error.code === "RATE_LIMIT") {
        for (const [id, attempt] of this.#attempts)
          if (attempt.timer && attempt.submission === submission)
            this.#forgetLater(id, call, error.retryAfterSeconds);
      }
      throw error;
    }
  }

  /** Later it may be in use, since a resume changes which sandbox counts as the first. */
  #forgetLater(id: string | undefined, call: Call, pauseSeconds = 0): void {
    const attempt = this.#attempts.get(id);
    if (!attempt) return;
    const seconds = pauseSeconds + call.requestSeconds + call.reconcileSeconds;
    clearTimeout(attempt.timer);
    attempt.timer = setTimeout(() => this.#attempts.delete(id), seconds * 1000).unref();
  }

  async #keepFirst(submission: string, call: Call): Promise<Sandbox | null> {
    const { items } = await this.#api.sandboxes({ [Label.submission]: submission }, {}, call);
    const made = items.toSorted(
      (a, b) =>
        Date.parse(a.startedAt) - Date.parse(b.startedAt) || (a.sandboxID < b.sandboxID ? -1 : 1),
    );
    let first: Sandbox | null = null;
    for (const { sandboxID, metadata } of made) {
      const attempt = metadata?.[OwnLabel.attempt];
      if (first && !this.#attempts.has(attempt)) continue;
      // A list has no tokens, and shows a sandbox that is being captured as paused.
      const live = await this.#api.sandbox(sandboxID, call);
      if (live && first) await this.#api.kill(sandboxID, call);
      else if (live) first = sandboxRecord(live);
      this.#attempts.delete(attempt);
    }
    return first;
  }
}
