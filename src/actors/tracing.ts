import type { BeachsideError } from "../contract/errors.js";
import type { Span, Tracer, TransitionEvent } from "../contract/events.js";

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

/** One operation's span. It records only what transition events hold, and so no secret. */
export class Trace {
  readonly #span: Span | undefined;
  readonly #open: Set<Trace>;

  constructor(tracer: Tracer, open: Set<Trace>, name: string, attributes: Record<string, string>) {
    this.#span = guarded(() => tracer.startSpan(name, { kind: CLIENT_SPAN, attributes }));
    this.#open = open.add(this);
  }

  record({ kind, from, to, event, resourceId, error }: TransitionEvent): void {
    if (!this.#open.has(this)) return;
    guarded(() => {
      if (resourceId) this.#span?.setAttributes({ "beachside.resource.id": resourceId });
      this.#span?.addEvent("transition", {
        "beachside.kind": kind,
        "beachside.event": event,
        "beachside.to": to,
        ...(from && { "beachside.from": from }),
        ...(error && { "error.type": error.code }),
      });
    });
  }

  end(error?: BeachsideError): void {
    if (!this.#open.delete(this)) return;
    guarded(() => {
      if (error) {
        this.#span?.setAttributes({ "error.type": error.code, "beachside.effect": error.effect });
        this.#span?.setStatus({ code: ERROR_STATUS, message: error.message });
      }
      this.#span?.end();
    });
  }
}
