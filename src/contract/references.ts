import * as z from "zod";
import { OPERATION_KINDS, type OperationKind } from "./states.js";

export const REFERENCE_VERSION = 1;

/** The account, region or directory a connection is confined to. Never holds a secret. */
export type Scope = Readonly<Record<string, string>>;

/** Small facts that must outlive the client because the provider does not keep them. No secrets. */
export type Facts = Readonly<Record<string, string | number | boolean>>;

/** Which connection a reference belongs to. */
export interface Origin {
  readonly version: typeof REFERENCE_VERSION;
  readonly provider: string;
  readonly apiGeneration: string;
  readonly scope: Scope;
}

interface Identified<Kind extends string> extends Origin {
  readonly kind: Kind;
  readonly id: string;
}

/** Plain JSON that reopens a sandbox from any process. Save all of it. */
export type SandboxReference = Identified<"sandbox">;

/** A reference to a snapshot, volume or image. */
export interface StoredReference<Kind extends string> extends Identified<Kind> {
  /** `verified-created` only when Beachside saw its own request create the resource. */
  readonly ownership: "verified-created" | "unknown";
  readonly facts: Facts;
}

/** Plain JSON that reopens a snapshot from any process. Save all of it. */
export type SnapshotReference = StoredReference<"snapshot">;
/** Plain JSON that reopens a volume from any process. Save all of it. */
export type VolumeReference = StoredReference<"volume">;
/** Plain JSON that reopens an image from any process. Save all of it. */
export type ImageReference = StoredReference<"image">;

/** Plain JSON that reopens a process or terminal while its sandbox keeps it. */
export interface ProcessReference extends Identified<"process" | "terminal"> {
  readonly sandboxId: string;
  readonly format: "text" | "bytes";
}

/** Plain JSON from which `recover()` learns how a mutation ended, without sending it again. */
export interface RecoveryReference<Kind extends OperationKind = OperationKind> extends Origin {
  readonly kind: "operation";
  readonly operation: Kind;
  /** The identity the mutation was given before it was sent. */
  readonly submission: string;
  /** The step it had reached, such as `stop`, `capture` or `restart`. */
  readonly stage: string;
  /** False while that step is proven not to have been sent. */
  readonly sent: boolean;
  /** What it has learnt so far. Opaque. */
  readonly token: Facts;
}

/** A reference to a sandbox, snapshot, volume or image. Check `kind` to tell which. */
export type ResourceReference =
  | SandboxReference
  | SnapshotReference
  | VolumeReference
  | ImageReference;

const text = z.string().min(1).max(1024);
const facts = z.record(text, z.union([z.string().max(4096), z.number(), z.boolean()]));
/** Submissions become names and guest paths, so their alphabet is fixed. */
const submission = z.string().regex(/^[0-9a-f]{24}$/);

export const originSchema = z.object({
  version: z.literal(REFERENCE_VERSION),
  provider: text,
  apiGeneration: text,
  scope: z.record(text, z.string().max(4096)),
});

const stored = <Kind extends string>(kind: Kind): z.ZodType<StoredReference<Kind>> =>
  originSchema.extend({
    kind: z.literal(kind),
    id: text,
    ownership: z.enum(["verified-created", "unknown"]),
    facts,
  });

const process = (kind: ProcessReference["kind"]): z.ZodType<ProcessReference> =>
  originSchema.extend({
    kind: z.literal(kind),
    id: submission,
    sandboxId: text,
    format: z.enum(["text", "bytes"]),
  });

export interface References {
  sandbox: SandboxReference;
  snapshot: SnapshotReference;
  volume: VolumeReference;
  image: ImageReference;
  process: ProcessReference;
  terminal: ProcessReference;
  operation: RecoveryReference;
}

export const referenceSchemas: { [Kind in keyof References]: z.ZodType<References[Kind]> } = {
  sandbox: originSchema.extend({ kind: z.literal("sandbox"), id: text }),
  snapshot: stored("snapshot"),
  volume: stored("volume"),
  image: stored("image"),
  process: process("process"),
  terminal: process("terminal"),
  operation: originSchema.extend({
    kind: z.literal("operation"),
    operation: z.enum(OPERATION_KINDS),
    submission,
    stage: text,
    sent: z.boolean(),
    token: facts,
  }),
};
