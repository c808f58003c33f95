import type { BeachsideError } from "../contract/errors.js";
import type { Span, Tracer, TransitionEvent } from "../contract/events.js";

// OpenTelemetry's SpanKind.CLIENT and SpanStatusCode.ERROR.
const CLIENT_SPAN = 2;
const ERROR_STATUS = 2;

/** One operation's span. It records only what transition events hold, and so no secret. */
export class Trace {
  readonly #span: Span;
  readonly #open: Set<Trace>;

  constructor(tracer: Tracer, open: Set<Trace>, name: string, attributes: Record<string, string>) {
    this.#span = tracer.startSpan(name, { kind: CLIENT_SPAN, attributes });
    this.#open = open.add(this);
  }

  record({ kind, from, to, event, resourceId, error }: TransitionEvent): void {
    if (!this.#open.has(this)) return;
    if (resourceId) this.#span.setAttributes({ "beachside.resource.id": resourceId });
    this.#span.addEvent("transition", {
      "beachside.kind": kind,
      "beachside.event": event,
      "beachside.to": to,
      ...(from && { "beachside.from": from }),
      ...(error && { "error.type": error.code }),
    });
  }

  end(error?: BeachsideError): void {
    if (!this.#open.delete(this)) return;
    if (error) {
      this.#span.setAttributes({ "error.type": error.code, "beachside.effect": error.effect });
      this.#span.setStatus({ code: ERROR_STATUS, message: error.message });
    }
    this.#span.end();
  }
}
