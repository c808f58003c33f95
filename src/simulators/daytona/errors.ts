import { STATUS_CODES } from "node:http";
import type * as z from "zod";
import { describeIssues } from "../../contract/parse.js";
import { type HttpContext, Refusal } from "../kit/http.js";
import type { Account } from "./account.js";

/** A refusal by the daemon inside a sandbox, as opposed to the proxy in front of it. */
export class DaemonRefusal extends Refusal {}

const LIFECYCLE_ACTIONS = new Set(["suspend", "resume", "destroy"]);

/** Unknown fields are ignored, as Daytona ignores them. */
export function checked<Output>(schema: z.ZodType<Output>, input: unknown, Kind = Refusal): Output {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  throw new Kind(400, describeIssues(result.error));
}

export async function bodyOf<Output>(
  c: HttpContext,
  schema: z.ZodType<Output>,
  Kind = Refusal,
): Promise<Output> {
  return checked(schema, await c.req.json<unknown>().catch(() => undefined), Kind);
}

export function apiError(account: Account, refusal: Refusal, c: HttpContext): Response {
  const { status, message } = refusal;
  return json(refusal, c, {
    path: c.req.path,
    timestamp: account.kit.clock.iso(),
    statusCode: status,
    error: STATUS_CODES[status],
    message,
    source: account.isOlder ? undefined : "DAYTONA_API",
  });
}

export function toolboxError(account: Account, refusal: Refusal, c: HttpContext): Response {
  const isFileError = refusal instanceof DaemonRefusal && c.req.path.includes("/files");
  if (refusal.status === 502 || (isFileError && account.isOlder)) {
    return new Response(null, { status: refusal.status });
  }
  return json(refusal, c, toolboxErrorBody(account, refusal, c));
}

export function toolboxErrorBody(account: Account, refusal: Refusal, c: HttpContext): object {
  const phrase = STATUS_CODES[refusal.status] ?? "Error";
  const byStatus = phrase.toUpperCase().replaceAll(" ", "_");
  const isDaemon = refusal instanceof DaemonRefusal;
  const source = isDaemon ? "DAYTONA_DAEMON" : "DAYTONA_PROXY";
  return {
    statusCode: refusal.status,
    message: `${phrase.toLowerCase()}: ${refusal.message}`,
    ...(account.isOlder
      ? { code: byStatus }
      : { code: refusal.code ?? (isDaemon ? undefined : byStatus), source }),
    timestamp: account.kit.clock.iso(),
    path: c.req.path,
    method: c.req.method,
  };
}

function json(
  { status, retryAfterSeconds, code }: Refusal,
  c: HttpContext,
  body: object,
): Response {
  const headers = new Headers(c.res.headers);
  headers.set("content-type", "application/json");
  if (retryAfterSeconds !== undefined) {
    const seconds = String(retryAfterSeconds);
    if (status !== 429 || code === "failed-auth") headers.set("Retry-After", seconds);
    else {
      const bucket = bucketOf(c);
      headers.set(`Retry-After-${bucket}`, seconds);
      headers.set(`X-RateLimit-Reset-${bucket}`, seconds);
      headers.set(`X-RateLimit-Remaining-${bucket}`, "0");
    }
  }
  return new Response(JSON.stringify(body), { status, headers });
}

function bucketOf(c: HttpContext): string {
  const { action } = c.get("request");
  if (action === "create") return "sandbox-create";
  return LIFECYCLE_ACTIONS.has(action) ? "sandbox-lifecycle" : "authenticated";
}
