// Spans record only what transition events hold, and so no secret.
import type { BeachsideError } from "../contract/errors.js";
import type { Span, Tracer, TransitionEvent } from "../contract/events.js";
import type { OperationKind } from "../contract/states.js";

// OpenTelemetry's SpanKind.CLIENT and SpanStatusCode.ERROR.
const CLIENT_SPAN = 2;
const ERROR_STATUS = 2;

/** A tracer is the application's code, and runs in the middle of a transition that must complete. */
function guarded<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    process.emitWarning(`The tracer threw: ${String(error)}`, "BeachsideWarning");
    return undefined;
  }
}

/** The traces that have not ended, by the id of the resource that each one's operation acts on. */
type OpenTraces = Map<string, Set<Trace>>;

/** One operation's span. */
export class Trace {
  #span: Span | undefined;
  #resourceId = "";
  readonly #open: OpenTraces;

  constructor(span: Span | undefined, open: OpenTraces, resourceId: string) {
    this.#span = span;
    this.#open = open;
    this.#follow(resourceId);
  }

  record({ kind, from, to, event, resourceId, error }: TransitionEvent): void {
    // A create learns its resource's id on the way.
    this.#follow(resourceId);
    guarded(() =>
      this.#span?.addEvent("transition", {
        "beachside.kind": kind,
        "beachside.event": event,
        "beachside.to": to,
        ...(from && { "beachside.from": from }),
        ...(error && { "error.type": error.code }),
      }),
    );
  }

  end(error?: BeachsideError): void {
    const span = this.#span;
    this.#span = undefined;
    this.#unfollow();
    guarded(() => {
      if (error) {
        span?.setAttributes({ "error.type": error.code, "beachside.effect": error.effect });
        span?.setStatus({ code: ERROR_STATUS, message: error.message });
      }
      span?.end();
    });
  }

  #follow(resourceId: string | undefined): void {
    if (!this.#span || !resourceId || resourceId === this.#resourceId) return;
    this.#unfollow();
    this.#resourceId = resourceId;
    this.#open.set(resourceId, (this.#open.get(resourceId) ?? new Set<Trace>()).add(this));
    guarded(() => this.#span?.setAttributes({ "beachside.resource.id": resourceId }));
  }

  #unfollow(): void {
    const followers = this.#open.get(this.#resourceId);
    if (followers?.delete(this) && followers.size === 0) this.#open.delete(this.#resourceId);
  }
}

/** One client's spans. */
export class Traces {
  readonly #open: OpenTraces = new Map();

  constructor(
    private readonly tracer: Tracer,
    private readonly provider: string,
  ) {}

  start(operation: OperationKind, submission: string, resourceId: string): Trace {
    const attributes = {
      "beachside.provider": this.provider,
      "beachside.operation": operation,
      "beachside.submission": submission,
    };
    const options = { kind: CLIENT_SPAN, attributes };
    const span = guarded(() => this.tracer.startSpan(`beachside.${operation}`, options));
    return new Trace(span, this.#open, resourceId);
  }

  /** Adds a resource's transition to the span of every operation that is under way on it. */
  record(event: TransitionEvent): void {
    for (const id of [event.id, event.previousId ?? ""]) {
      for (const trace of this.#open.get(id) ?? []) trace.record(event);
    }
  }

  endAll(): void {
    for (const traces of this.#open.values()) for (const trace of traces) trace.end();
  }
}
