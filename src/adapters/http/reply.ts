// What came back, and what it proves.
import type * as z from "zod";
import type { AdapterError, ErrorCode } from "../../contract/errors.js";
import { parseReply, refused, unconfirmed } from "../../contract/results.js";

/** A whole reply, whatever its status. */
export interface HttpReply {
  /** Names the request in errors. */
  readonly what: string;
  readonly status: number;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: Buffer;
  /** The body as it arrived. Reading this in its place saves a copy. */
  readonly chunks?: readonly Buffer[];
}

/** The statuses with which a server says that it did not act. */
const REFUSALS: Readonly<Record<number, ErrorCode>> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  402: "FORBIDDEN",
  403: "FORBIDDEN",
  404: "NOT_FOUND",
  405: "UNSUPPORTED",
  409: "CONFLICT",
  410: "NOT_FOUND",
  413: "INVALID_ARGUMENT",
  422: "INVALID_ARGUMENT",
  429: "RATE_LIMIT",
};

/** Whether the status is 2xx. */
export function isOk({ status }: HttpReply): boolean {
  return status >= 200 && status < 300;
}

/** Undefined when the body is not JSON, as an error page from a proxy is not. */
export function jsonOf({ body }: HttpReply): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}

/** Parses a JSON body. An unreadable body throws with `effect: "unknown"`. */
export function readJson<Output>(reply: HttpReply, schema: z.ZodType<Output>): Output {
  const json = jsonOf(reply);
  if (json === undefined) throw unconfirmed(`The reply to ${reply.what} was not JSON.`);
  return parseReply(schema, json, reply.what);
}

/** The longest wait asked for in `Retry-After` or a `Retry-After-<bucket>`, as seconds or a date. */
export function retryAfterSeconds({ headers }: HttpReply): number | undefined {
  const waits = Object.entries(headers)
    .flatMap(([name, value]) => (name.startsWith("retry-after") ? (value ?? []) : []))
    .map((text) => (/[a-z]/i.test(text) ? secondsUntil(text) : Number.parseFloat(text)))
    .filter((seconds) => seconds >= 0);
  return waits.length > 0 ? Math.max(...waits) : undefined;
}

function secondsUntil(date: string): number {
  return Math.max(0, Math.ceil((Date.parse(date) - Date.now()) / 1000));
}

/**
 * The error for a status other than 2xx, on any provider. `reason` is the provider's own
 * explanation.
 */
export function failureOf(reply: HttpReply, reason?: string): AdapterError {
  const { what, status } = reply;
  const answer = `(HTTP ${status})${reason ? `: ${reason}` : "."}`;
  const code = REFUSALS[status];
  if (code) {
    return refused(code, `${what} was refused ${answer}`, {
      retryAfterSeconds: retryAfterSeconds(reply),
    });
  }
  if (status < 300 || status >= 400) return unconfirmed(`${what} failed ${answer}`);

  const redirected = `${what} was redirected (HTTP ${status}). A key never follows a redirect: set endpoint to the final address.`;
  // Only 307 and 308 ask for the same request again. Other redirects can follow a request that was
  // carried out.
  return status === 307 || status === 308
    ? refused("UNAVAILABLE", redirected)
    : unconfirmed(redirected);
}
