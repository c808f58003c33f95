// Options and faults are checked where they enter: a misspelt fault would make a test prove nothing.
import * as z from "zod";
import type { Fault } from "./types.js";

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const milliseconds = z.number().min(0).max(LONGEST_TIMER_MS);

const action = z.enum([
  "create",
  "suspend",
  "resume",
  "renew",
  "destroy",
  "capture",
  "snapshot.delete",
  "volume.create",
  "volume.delete",
  "image.build",
  "image.delete",
  "exec",
  "upload",
  "download",
  "preview",
  "read",
  "list",
  "other",
]);

/** Extend it with a provider's own switches. */
export const simulatorOptionsSchema = z.strictObject({
  latencyMs: milliseconds.default(0),
  transitionMs: milliseconds.default(10),
  rateLimit: z
    .strictObject({
      requests: z.int().min(0),
      perSeconds: z.number().positive().default(60),
      actions: z.array(action).optional(),
    })
    .optional(),
  guests: z.enum(["bubblewrap", "none"]).default("bubblewrap"),
  hidePrograms: z.array(z.string()).default([]),
  logLimit: z.int().positive().default(20_000),
  recordBodies: z.boolean().default(false),
});

export type KitSettings = z.output<typeof simulatorOptionsSchema>;

const selector = z.strictObject({
  action: z.union([action, z.array(action)]).optional(),
  operation: z.string().optional(),
  when: z.custom<() => boolean>((value) => typeof value === "function").optional(),
  skip: z.int().min(0).optional(),
  times: z.union([z.int().min(0), z.literal(Infinity)]).optional(),
  probability: z.number().min(0).max(1).optional(),
  seed: z.int().optional(),
});

export const faultSchema: z.ZodType<Fault> = z.discriminatedUnion("kind", [
  selector.extend({
    kind: z.literal("refuse"),
    status: z.int().min(400).max(599),
    retryAfterSeconds: z.number().min(0).optional(),
    message: z.string().optional(),
    code: z.string().optional(),
  }),
  selector.extend({
    kind: z.literal("delay"),
    ms: milliseconds,
    stage: z.enum(["before", "after"]).optional(),
  }),
  selector.extend({
    kind: z.literal("hang"),
    stage: z.enum(["before", "after", "headers"]).optional(),
  }),
  selector.extend({ kind: z.literal(["drop-before", "drop-after", "end-early"]) }),
  selector.extend({ kind: z.literal("cut"), afterBytes: z.int().min(0).optional() }),
  selector.extend({
    kind: z.literal("garble"),
    as: z.enum(["truncated", "html", "oversized", "unknown-fields", "unknown-state"]).optional(),
  }),
  z.strictObject({ kind: z.literal("sever"), afterMs: milliseconds }),
]);
