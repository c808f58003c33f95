// The shapes that all of Boat's replies and requests share.
import { randomBytes } from "node:crypto";
import type * as z from "zod";
import { describeIssues } from "../../contract/parse.js";
import { type HttpContext, Refusal } from "../kit/http.js";

type Details = Readonly<Record<string, unknown>>;

/** For refusals that the kit makes: injected ones, the rate limit and unknown routes. */
const USUAL_CODES: Readonly<Record<number, string>> = {
  400: "invalid_json",
  401: "unauthorized",
  402: "billing_required",
  403: "forbidden",
  404: "not_found",
  409: "sandbox_starting",
  413: "file_too_large",
  429: "rate_limited",
  502: "sandbox_direct_failed",
};

export class BoatRefusal extends Refusal {
  readonly details: Details | undefined;

  constructor(
    status: number,
    code: string,
    message: string,
    { details, retryAfterSeconds }: { details?: Details; retryAfterSeconds?: number } = {},
  ) {
    super(status, message, { code, retryAfterSeconds });
    this.details = details;
  }
}

export function notFound(what: string): BoatRefusal {
  return new BoatRefusal(404, "not_found", `${what} not found.`);
}

/** Only the message says what the guest objected to. */
export function guestRefusal(message: string): BoatRefusal {
  return new BoatRefusal(400, "sandbox_direct_failed", message);
}

export function hex(digits: number): string {
  return randomBytes(digits / 2).toString("hex");
}

export function success(type: string, payload: object, status = 200): Response {
  return Response.json({ ok: true, type, ...payload }, { status });
}

export function errorReply(refusal: Refusal, prefix: string): Response {
  const { status, message } = refusal;
  const usual = refusal.code ?? USUAL_CODES[status] ?? `http_${status}`;
  const twoWays =
    usual === "sandbox_starting" || (status === 502 && message !== "sandbox_restoring");
  const code = twoWays ? usual.replace(/^sandbox/, prefix) : usual;
  const details = refusal instanceof BoatRefusal ? refusal.details : undefined;
  const wait = refusal.retryAfterSeconds ?? (status === 429 ? 1 : undefined);
  const error = { code, message, status, details };
  return Response.json(
    { ok: false, type: "sandbox.error", status, code, message, requestId: `req_${hex(12)}`, error },
    { status, headers: wait === undefined ? {} : { "retry-after": String(wait) } },
  );
}

/** `codes` names the error for a field that has one of its own. Bodies are optional. */
export async function bodyOf<Output>(
  c: HttpContext,
  schema: z.ZodType<Output>,
  codes: Readonly<Record<string, string>> = {},
): Promise<Output> {
  const json: unknown = await ((await c.req.text()) === "" ? {} : c.req.json().catch(() => null));
  const result = schema.safeParse(json);
  if (result.success) return result.data;
  const code = codes[String(result.error.issues[0]?.path[0])] ?? "invalid_json";
  throw new BoatRefusal(400, code, describeIssues(result.error));
}

export function queryOf<Output>(c: HttpContext, schema: z.ZodType<Output>): Output {
  const result = schema.safeParse(c.req.query());
  if (result.success) return result.data;
  throw new BoatRefusal(400, "invalid_query", describeIssues(result.error));
}
