import { BeachsideError } from "../contract/errors.js";
import type { RecoveryReference } from "../contract/references.js";
import type { Runtime } from "./runtime.js";

/** Hands one operation's reference to the application's `onReference` each time it changes. */
export class Checkpoints {
  readonly #runtime: Runtime;
  #saved: string | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  async save(reference: () => RecoveryReference): Promise<void> {
    const { caller, settings } = this.#runtime;
    const { onReference } = settings;
    if (!onReference) return;
    const current = reference();
    const text = JSON.stringify(current);
    if (text === this.#saved) return;
    const seconds = caller.timeouts.waitSeconds;
    const failure = (problem: string, cause?: unknown): BeachsideError =>
      new BeachsideError("INTERNAL", `onReference ${problem}, so the request was not sent.`, {
        effect: "none",
        cause,
      });
    const store = async (): Promise<void> => {
      try {
        await onReference(current);
      } catch (cause) {
        throw failure("threw (see this error's cause)", cause);
      }
    };
    await caller.scoped(undefined, store, {
      seconds,
      error: () => failure(`took over ${seconds} s`),
    });
    this.#saved = text;
  }
}
