// Daytona's API has no error codes and answers 400 to most things, so each kind of request says
// what a status means for it.
import {
  type AdapterError,
  failureOf,
  type HttpReply,
  jsonOf,
  refused,
  unconfirmed,
} from "../../adapter.js";
import { replies } from "./wire.js";

export type Classify = (reply: HttpReply) => AdapterError;

const NO_RUNNER = /no available runners/i;
const OVER_QUOTA = /quota|limit exceeded|exceeds maximum allowed per/i;
const EPHEMERAL_ONLY = /only ephemeral sandboxes|must be ephemeral/i;
const NO_ROUTE = /^Cannot [A-Z]+ \//;
const PROXY_LOOKUP = /failed to get (runner info|sandbox public status)|no IP address found/i;
const FAILED_TO_START = /^Sandbox failed to start/i;

/** The body is optional, and a proxy's may not be JSON. */
function bodyOf(reply: HttpReply): { reason: string; code?: string | undefined } {
  const { message, code, errors } = replies.error.safeParse(jsonOf(reply)).data ?? {};
  return { reason: message ?? errors?.join("; ") ?? "", code };
}

/** The server lacks the route, or has switched it off for this organization. */
export function isMissingRoute(reply: HttpReply): boolean {
  return reply.status === 404 && NO_ROUTE.test(bodyOf(reply).reason);
}

/** Only the API's own 404 for a route that it serves is `NOT_FOUND`. */
export const apiFailure: Classify = (reply) => {
  const { reason } = bodyOf(reply);
  const error = failureOf(reply, reason);
  if (reply.status === 404 && !reason) {
    const message = `${error.message} The reply was not Daytona's: check that endpoint is the API's base URL.`;
    return refused("UNAVAILABLE", message, { retryable: true });
  }
  if (isMissingRoute(reply)) return refused("UNAVAILABLE", error.message);
  if (reply.status !== 400) return error;
  if (EPHEMERAL_ONLY.test(reason)) {
    const fix =
      "Connect with ephemeral: true, under which a sandbox is deleted when it stops or goes unused, and cannot be suspended or captured.";
    return refused("UNSUPPORTED", `${error.message}. ${fix}`);
  }
  if (NO_RUNNER.test(reason)) return refused("CAPACITY", error.message, { retryable: true });
  return OVER_QUOTA.test(reason) ? refused("CAPACITY", error.message) : error;
};

/**
 * Two refusals mean that a sandbox of this name exists: the name was taken, or ours was made and
 * failed to start.
 */
export const createFailure: Classify = (reply) => {
  const error = apiFailure(reply);
  const exists = reply.status === 409 || FAILED_TO_START.test(bodyOf(reply).reason);
  return exists ? unconfirmed(error.message) : error;
};

/** For a request whose only input is its target, a 400 can only be about that target's state. */
export const stateFailure: Classify = (reply) => {
  const error = apiFailure(reply);
  return error.code === "INVALID_ARGUMENT" ? refused("CONFLICT", error.message) : error;
};

/** Daytona answers 409 while a sandbox is changing state, so that is retryable. */
export const lifecycleFailure: Classify = (reply) => {
  const error = stateFailure(reply);
  return reply.status === 409 ? refused("CONFLICT", error.message, { retryable: true }) : error;
};

/** Daytona answers a start that began and then failed with the status of a refusal. */
export const startFailure: Classify = (reply) => {
  const error = lifecycleFailure(reply);
  return FAILED_TO_START.test(bodyOf(reply).reason) ? unconfirmed(error.message) : error;
};

/** The toolbox's proxy turned it away before the daemon saw it. */
export function isProxyRefusal(reply: HttpReply): boolean {
  return reply.status === 401 || (reply.status === 400 && PROXY_LOOKUP.test(bodyOf(reply).reason));
}

/**
 * The toolbox answers 400, 401 or 404 for a sandbox that is stopped or gone. The actors follow each
 * of the codes given here with a read of the sandbox, and report what that shows.
 */
export const toolboxFailure: Classify = (reply) => {
  const { reason, code } = bodyOf(reply);
  const error = failureOf(reply, reason);
  const ambiguous = reply.status === 400 || (reply.status === 404 && code !== "FILE_NOT_FOUND");
  return ambiguous ? refused("UNAVAILABLE", error.message) : error;
};
