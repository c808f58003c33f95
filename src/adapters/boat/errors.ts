// What each of Boat's refusals means, and whether it proves that nothing happened.
import {
  type AdapterError,
  type ErrorCode,
  failureOf,
  type HttpReply,
  jsonOf,
  refused,
  retryAfterSeconds,
  unconfirmed,
} from "../../adapter.js";
import { replies, type WireError } from "./wire.js";

interface Meaning {
  readonly code: ErrorCode;
  /** The refusal is temporary. */
  readonly retryable?: boolean;
  readonly fix?: string;
}

const passing = (code: ErrorCode): Meaning => ({ code, retryable: true });
const PAY = "Check the account's plan and credit in the Boat dashboard.";

/** Refusals with no effect whose status alone would mislead. */
const MEANINGS = new Map<string, Meaning>([
  ["unauthorized", { code: "UNAUTHENTICATED", fix: "Check apiKey in the Boat dashboard." }],
  ["api_key_expired", { code: "UNAUTHENTICATED", fix: "Make a new key in the Boat dashboard." }],
  ["unknown_environment", { code: "NOT_FOUND", fix: "Check the environment setting." }],
  [
    "trial_auto_stop_required",
    { code: "FORBIDDEN", fix: "A trial account's lifetime is at most 7200 seconds." },
  ],
  ["credit_required", { code: "CAPACITY", fix: PAY }],
  ["named_snapshot_limit", { code: "CAPACITY", fix: "Delete a snapshot first." }],
  // It comes with a Retry-After, but waiting does not clear it.
  ["trial_compute_limit_reached", { code: "CAPACITY", fix: PAY }],
  ["limit_reached", passing("CAPACITY")],
  ["member_limit_reached", passing("CAPACITY")],
  ["no_ready_machine", passing("CAPACITY")],
  ["out_of_capacity", passing("CAPACITY")],
  ["sandbox_starting", passing("UNAVAILABLE")],
  ["sandbox_restoring", passing("UNAVAILABLE")],
  ["sandbox_not_ready", { code: "UNAVAILABLE" }],
  ["machine_not_running", { code: "UNAVAILABLE" }],
  ["snapshot_data_expired", { code: "UNAVAILABLE" }],
  ["sandbox_stopping", passing("CONFLICT")],
  ["sandbox_resuming", passing("CONFLICT")],
  ["sandbox_securing", passing("CONFLICT")],
  ["save_in_progress", passing("CONFLICT")],
  ["stop_failed", { code: "CONFLICT" }],
  ["too_soon", { code: "CONFLICT", fix: "Boat restarts a failed machine once in 10 minutes." }],
  ["recover_unsupported", { code: "UNAVAILABLE" }],
  ["type_too_small", { code: "INVALID_ARGUMENT", fix: "Ask for more resources." }],
  ["snapshots_disabled", { code: "UNSUPPORTED" }],
  ["snapshots_off_for_account", { code: "UNSUPPORTED" }],
]);

/** These have a 4xx status, and yet something may be under way. */
const UNSETTLED = new Set(["idempotency_in_progress", "resume_failed", "reset_failed"]);

function envelopeOf(reply: HttpReply): WireError | undefined {
  return replies.error.safeParse(jsonOf(reply)).data;
}

function normalize({ code, message }: WireError): string {
  const spelt = code.replace(/^boat_/, "sandbox_");
  return spelt === "sandbox_direct_failed" && message === "sandbox_restoring" ? message : spelt;
}

/** Boat's own name for a failure, in one spelling. Undefined for a success or a proxy's page. */
export function codeOf(reply: HttpReply): string | undefined {
  const envelope = reply.status >= 400 ? envelopeOf(reply) : undefined;
  return envelope && normalize(envelope);
}

/** A 400 from the guest's daemon is about the machine, not the request. Only its text says what. */
function guestFailure(reply: HttpReply): AdapterError | undefined {
  const { code, error, message } = replies.fromGuest.safeParse(jsonOf(reply)).data ?? {};
  const isGuests = error === "write_failed" || code?.endsWith("_direct_failed");
  if (reply.status !== 400 || !isGuests || !message || message.startsWith("E2BIG"))
    return undefined;
  const text = `${reply.what} failed in the sandbox: ${message}`;
  return /ENOSPC|No space left/i.test(message)
    ? refused("CAPACITY", text, { reason: "ENOSPC" })
    : refused("UNAVAILABLE", text);
}

export function failure(reply: HttpReply): AdapterError {
  const { what, status } = reply;
  const fromGuest = guestFailure(reply);
  if (fromGuest) return fromGuest;
  const envelope = envelopeOf(reply);
  if (!envelope) {
    // Only a 404 in Boat's own format proves that something is gone. This one may be a proxy's, or
    // damaged.
    return status === 404
      ? refused(
          "UNAVAILABLE",
          `${what} got a 404 that is not Boat's. Check the endpoint setting.`,
          { retryable: true },
        )
      : failureOf(reply);
  }
  const name = normalize(envelope);
  const reason = `${envelope.message.replace(/\.$/, "")} (${envelope.code}).`;
  if (UNSETTLED.has(name)) return unconfirmed(`${what} is unsettled (HTTP ${status}): ${reason}`);

  const general = failureOf(reply, reason);
  // A `_failed` code is a refusal with a 4xx status, but a server fault with a 5xx.
  if (status >= 500 && name.endsWith("_failed")) return general;
  const meaning = MEANINGS.get(name) ?? (general.effect === "none" ? general : undefined);
  if (!meaning) return general;
  const { code, retryable = false, fix }: Meaning = meaning;
  const message = `${what} was refused (HTTP ${status}): ${reason}${fix ? ` ${fix}` : ""}`;
  const wait = retryAfterSeconds(reply) ?? envelope.retryAfterSeconds ?? envelope.retryAfter;
  return refused(code, message, { retryable, retryAfterSeconds: retryable ? wait : undefined });
}

/** On a command, and nowhere else, Boat defines `retryable` to mean that it never ran. */
export function commandFailure(reply: HttpReply): AdapterError {
  const error = failure(reply);
  const envelope = envelopeOf(reply);
  const neverRan = envelope?.error?.details?.retryable ?? envelope?.retryable;
  if (!neverRan || error.retryable) return error;
  return refused(error.effect === "none" ? error.code : "UNAVAILABLE", error.message, {
    retryable: true,
    retryAfterSeconds: retryAfterSeconds(reply),
  });
}
