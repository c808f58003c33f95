import { AdapterError, failureOf, type HttpReply, jsonOf, refused } from "../../adapter.js";
import { replies } from "./wire.js";

const NO_NODE = new Set<unknown>(["sandbox_capacity_unavailable", "sandbox_no_compatible_node"]);

/** E2B's message and error code. A proxy's error page has neither. */
function bodyOf(reply: HttpReply): { reason: string; code: unknown } {
  const { message = "", error_code: code } = replies.error.safeParse(jsonOf(reply)).data ?? {};
  return { reason: message, code };
}

export function apiFailure(reply: HttpReply): AdapterError {
  const { reason, code } = bodyOf(reply);
  const error = failureOf(reply, reason);
  if (reply.status === 404 && !reason) {
    const message = `${error.message} The reply was not E2B's: check that endpoint is the API's base URL.`;
    return refused("UNAVAILABLE", message, { retryable: true });
  }
  const isQuota =
    reply.status === 429 && error.retryAfterSeconds === undefined && /concurrent/i.test(reason);
  if (isQuota || (reply.status === 503 && NO_NODE.has(code)))
    return refused("CAPACITY", error.message, { retryable: true });
  return error;
}

/** The proxy answers for a sandbox that is paused, gone or changing, and envd never sees the request. */
export function envdFailure(reply: HttpReply): AdapterError {
  const { reason } = bodyOf(reply);
  const error = failureOf(reply, reason);
  if (reply.status === 409 || (reply.status === 502 && reason.includes("was not found")))
    return refused("UNAVAILABLE", error.message, { retryable: true });
  return reply.status === 507 ? refused("CAPACITY", error.message) : error;
}

export function hasCode(error: unknown, code: AdapterError["code"]): error is AdapterError {
  return error instanceof AdapterError && error.code === code;
}
