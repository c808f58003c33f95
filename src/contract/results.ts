import * as z from "zod";
import {
  AdapterError,
  type AdapterErrorDetails,
  BeachsideError,
  type ErrorCode,
} from "./errors.js";
import { describeIssues, parse } from "./parse.js";
import type { Page, PageRequest } from "./values.js";

/** The provider, or the adapter on its behalf, said no, and nothing changed. */
export function refused(
  code: ErrorCode,
  message: string,
  details: Omit<AdapterErrorDetails, "effect"> = {},
): AdapterError {
  return new AdapterError(code, message, { ...details, effect: "none" });
}

/** Nothing changed, and no `reason` shows that the guest itself answered. */
export function isUnexplainedRefusal(error: unknown): error is BeachsideError {
  return error instanceof BeachsideError && error.effect === "none" && !error.reason;
}

/** The request may or may not have taken effect. Beachside looks for evidence. */
export function unconfirmed(message: string): AdapterError {
  return new AdapterError("OUTCOME_UNKNOWN", message, { effect: "unknown" });
}

/** Parses a provider's reply. An unreadable reply throws with `effect: "unknown"`. */
export function parseReply<Output>(schema: z.ZodType<Output>, body: unknown, what: string): Output {
  const result = schema.safeParse(body);
  if (result.success) return result.data;
  throw unconfirmed(`The reply to ${what} could not be read: ${describeIssues(result.error)}`);
}

const idCursor = z
  .string()
  .startsWith("after:", "pass the nextCursor of the previous page")
  .transform((cursor) => cursor.slice("after:".length));

/** Pages a list that the provider gives whole. Ordered by id, so deleting while paging skips nothing. */
export function pageOf<Item extends { readonly id: string }>(
  all: readonly Item[],
  { limit, cursor }: PageRequest,
): Page<Item> {
  const after = cursor === undefined ? "" : parse(idCursor, cursor, "cursor");
  const rest = all.filter(({ id }) => id > after).sort((a, b) => (a.id < b.id ? -1 : 1));
  const items = rest.slice(0, limit);
  return rest.length > limit ? { items, nextCursor: `after:${items.at(-1)?.id}` } : { items };
}
