// Boat's replies, as far as the adapter reads them. Unknown members and states pass.
import * as z from "zod";

const text = z.string().nullish();
const flag = z.boolean().nullish();

const user = z.object({ id: text, zeroDataRetention: flag });

/** A cancelled sandbox has only `id`, `state` and `error`. */
const sandbox = z.object({
  id: z.string().min(1),
  state: z.string(),
  name: text,
  error: text,
  labels: z.record(z.string(), z.string()).nullish(),
  createdAt: text,
  archiveAfter: text,
  stoppedAt: text,
  dataExpiredAt: text,
  createdById: text,
  access: text,
  team: z.object({}).nullish(),
  snapshots: flag,
  monitoring: flag,
  stop: z.object({ status: z.string(), error: text }).nullish(),
});

const deletion = z.object({
  id: z.string().min(1),
  kind: z.string(),
  targetId: z.string(),
  status: z.string(),
  stage: text,
});

const snapshot = z.object({
  name: z.string().min(1),
  status: z.string(),
  sourceSandboxId: text,
  snapshotId: text,
  createdAt: text,
  sizeBytes: z.number().nullish(),
  error: text,
});

export const replies = {
  accepted: z.object({ ok: z.literal(true) }),
  user: z.object({ user }),
  sandbox: z.object({ sandbox }),
  sandboxes: z.object({
    sandboxes: z.array(sandbox),
    pageInfo: z.object({ nextCursor: text }).nullish(),
  }),
  deletion: z.object({ operation: deletion }),
  snapshot: z.object({ snapshot }),
  snapshots: z.object({ snapshots: z.array(snapshot) }),
  command: z.object({ stdout: z.string(), timedOut: z.boolean() }),
  written: z.object({ size: z.number() }),
  address: z.object({ url: z.url() }),
  fromGuest: z.object({ code: text, error: z.unknown().optional(), message: z.string() }),
  error: z.object({
    code: z.string(),
    message: z.string(),
    retryable: flag,
    retryAfter: z.number().optional().catch(undefined),
    retryAfterSeconds: z.number().optional().catch(undefined),
    error: z
      .object({ details: z.object({ retryable: flag }).nullish() })
      .optional()
      .catch(undefined),
  }),
};

export type WireUser = z.output<typeof user>;
export type WireSandbox = z.output<typeof sandbox>;
export type WireDeletion = z.output<typeof deletion>;
export type WireSnapshot = z.output<typeof snapshot>;
export type WireError = z.output<typeof replies.error>;
