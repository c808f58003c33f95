import { AdapterError, failureOf, type HttpReply, jsonOf, refused } from "../../adapter.js";
import { complaint } from "./wire.js";

/** Where Docker answers 409, Podman answers 500 with one of these. */
const CONFLICTS = /already in use|state improper|is being used|image is in use/;

export const reasonOf = (reply: HttpReply): string | undefined =>
  complaint.safeParse(jsonOf(reply)).data?.message;

export function errorOf(reply: HttpReply): AdapterError {
  const reason = reasonOf(reply);
  const isConflict = reply.status === 500 && CONFLICTS.test(reason ?? "");
  return failureOf(isConflict ? { ...reply, status: 409 } : reply, reason);
}

export const isRefusal = (error: unknown, code?: string): error is AdapterError =>
  error instanceof AdapterError && error.effect === "none" && (code ?? error.code) === error.code;

/** For a failed preparatory request: however it ended, the real mutation was not sent. */
export function unprepared(error: unknown): never {
  if (!(error instanceof AdapterError) || error.effect === "none") throw error;
  throw refused("UNAVAILABLE", error.message, { retryable: true });
}
