// What calls resolve with.
import type { ResourceReference, SandboxReference, StoredReference } from "./references.js";
import type { Lease } from "./session.js";
import type { SandboxState, StoredKind, StoredState } from "./states.js";
import type { IdleStop, Labels, OutputStream, Page, Preserve } from "./values.js";

/** What one read said of a sandbox. */
export interface SandboxInfo {
  readonly id: string;
  readonly reference: SandboxReference;
  readonly state: SandboxState;
  /** The provider's own name for the state. Null once the sandbox is gone. */
  readonly nativeState: string | null;
  readonly labels: Labels;
  /** ISO 8601, like every time here. */
  readonly createdAt: string | null;
  /** When the provider will end it, unless it is renewed. */
  readonly expiresAt: string | null;
  /** Set while it has no named lifetime. */
  readonly lease: Lease | null;
  readonly idleStop: IdleStop | null;
  /** Why it failed or stopped, in the provider's words. */
  readonly reason: string | null;
  readonly observedAt: string;
}

export interface StoredInfo<Kind extends StoredKind> {
  readonly id: string;
  readonly reference: StoredReference<Kind>;
  readonly state: StoredState;
  /** The provider's own name for the state. Null once the resource is gone. */
  readonly nativeState: string | null;
  readonly name: string | null;
  readonly createdAt: string | null;
  readonly sizeBytes: number | null;
  readonly reason: string | null;
  readonly observedAt: string;
}

/** What one read said of a snapshot. */
export interface SnapshotInfo extends StoredInfo<"snapshot"> {
  /** Null when the provider does not say, as for a snapshot made elsewhere. */
  readonly preserve: Preserve | null;
  readonly sourceSandboxId: string | null;
  readonly labels: Labels;
}

/** What one read said of a volume. */
export type VolumeInfo = StoredInfo<"volume">;

/** What one read said of an image. */
export interface ImageInfo extends StoredInfo<"image"> {
  readonly visibility: "public" | "private" | null;
  /** The OCI reference it was built from. */
  readonly source: string | null;
  /** Native resources known to use it. Null when they cannot be read. */
  readonly dependencies: readonly string[] | null;
}

/** One page of a list, and what the list covers. */
export interface Listing<Item> extends Page<Item> {
  /** `scope`: all that the connection can see. `beachside-created`: only what Beachside made. */
  readonly coverage: "scope" | "beachside-created";
}

/** What `box.suspend()` kept. */
export interface SuspendResult {
  readonly state: "paused" | "archived";
  readonly preserve: Preserve;
}

/** What survived the suspension that `box.resume()` ended. */
export interface ResumeResult {
  readonly state: "running";
  /** `resumed`: its processes carry on. `fresh`: only its files were kept. */
  readonly execution: "resumed" | "fresh" | "unknown";
}

/** What `box.renew()` achieved. */
export interface RenewResult {
  /** The deadline that the provider now holds, which it may have rounded or shortened. */
  readonly expiresAt: string | null;
}

export interface CaptureReport {
  readonly capture: { readonly preserve: Preserve };
  /** `restarted` means that the source was stopped for the capture, which ended its processes. */
  readonly source: { readonly state: SandboxState; readonly restarted: boolean };
}

/** A confirmed destroy, and what it left behind. */
export interface DestroyResult {
  readonly sandboxId: string;
  readonly state: "deleted";
  /** Whether writes to its volumes are known to have survived. `none` when it had no volumes. */
  readonly storage: "durable" | "unconfirmed" | "none";
  /** Its volumes, and an image that was built for it. They are yours to delete. */
  readonly retainedResources: readonly ResourceReference[];
}

/** The answer of a check that changes nothing. `unknown` means that the provider could not be read. */
export type CheckResult =
  | { readonly status: "supported" }
  | { readonly status: "unsupported" | "unavailable" | "unknown"; readonly reason: string };

interface Chunk {
  readonly stream: OutputStream;
  /** Pass it to `reopen` as `from` to get everything after this chunk. */
  readonly cursor: number;
  /** Set when older output was dropped just before this chunk. */
  readonly gap?: true;
}

/** A piece of a process's output, decoded as UTF-8. */
export interface TextChunk extends Chunk {
  readonly text: string;
}

/** A piece of a process's or terminal's output, as exact bytes. */
export interface ByteChunk extends Chunk {
  readonly bytes: Uint8Array;
}
