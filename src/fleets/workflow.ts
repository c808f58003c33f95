import { Chart } from "../actors/chart.js";
import { refusal } from "../actors/failures.js";
import { randomSubmission } from "../actors/identity.js";
import type { Runtime } from "../actors/runtime.js";
import { BeachsideError } from "../contract/errors.js";
import type { ActorSummary } from "../contract/events.js";
import type { FanOutKind, FanOutState } from "../contract/states.js";
import type { FanOutEvent } from "../machines/events.js";

/** Gets what last went wrong. Gives the next event, which is `done` by default and `error` if it throws. */
type Step = (failure: unknown) => Promise<FanOutEvent | void>;

/** Runs the chart of a call that is made of other calls. */
export class Workflow extends Chart<FanOutState, FanOutEvent> {
  readonly #id = randomSubmission();

  constructor(
    runtime: Runtime,
    kind: FanOutKind,
    private readonly resourceId?: string,
  ) {
    super(runtime, kind);
    runtime.actors.set(`${kind}:${this.#id}`, this);
    this.send("begin");
  }

  summary(): ActorSummary {
    const { kind, resourceId } = this;
    return { kind, id: this.#id, ...(resourceId && { resourceId }) };
  }

  /** Carries out each state's step until the chart ends. Rejects if it ends in `failed`. */
  async run(steps: Partial<Record<FanOutState, Step>>): Promise<void> {
    let failure: unknown;
    while (!this.isOver) {
      const event = await steps[this.state]?.(failure).then(
        (found) => found ?? "done",
        (thrown: unknown) => ((failure = thrown), "error" as const),
      );
      if (!event || !this.tell(event, failure))
        throw refusal("INTERNAL", `The ${this.kind} cannot go on from ${this.state}.`);
    }
    if (this.state === "failed") throw failure;
  }

  /** Events show only our own errors, since an application's may hold a secret. */
  protected tell(event: FanOutEvent, failure: unknown): boolean {
    return this.send(event, failure instanceof BeachsideError ? { error: failure } : {});
  }
}
