import type { AllowList } from "./allow-list.js";
import type { Call } from "./call.js";
import type { Declaration } from "./declaration.js";
import type { Guest } from "./guest.js";
import type { Facts, Scope } from "./references.js";
import type {
  IdleStop,
  ImageSource,
  Labels,
  MountAccess,
  Page,
  PageRequest,
  Preserve,
  Preview,
  Resources,
  StoragePolicy,
  Variables,
} from "./values.js";

/**
 * One verified connection to a provider.
 *
 * A mutating method sends its request once and returns as soon as the provider accepts it. It never
 * polls, retries or checks the resource's state: the actors do. It may read first, and refuse with
 * `effect: "none"`. A reading method changes and wakes nothing, and the actors retry it.
 */
export interface AdapterSession {
  readonly scope: Scope;
  readonly defaults: SessionDefaults;
  /** Replaces members of the adapter's declaration where this connection offers less. */
  readonly declares?: Partial<Declaration>;
  readonly sandboxes: SandboxPort;
  readonly snapshots?: SnapshotPort;
  readonly volumes?: VolumePort;
  readonly images?: ImagePort;
  /** Releases sockets and timers. Destroys nothing. */
  close?(): Promise<void> | void;
}

/** What a create gets when its input does not say. */
export interface SessionDefaults {
  readonly network: string;
  readonly image?: ImageSource | undefined;
  /** The lifetime at create, and the window of a `renew()` that names none. */
  readonly lifetimeSeconds: number;
  /** Set when the connection names no lifetime: a create that names none either gets this lease. */
  readonly lease?: Lease | undefined;
  readonly storage?: StoragePolicy | undefined;
}

/** The idle timers of a sandbox that was created without a lifetime. The provider enforces them. */
export interface Lease {
  /** It is suspended after this long without use. */
  readonly idleSeconds: number;
  /** It is deleted after this long without use, where the provider has a timer for that. */
  readonly keepSeconds: number;
}

/** A volume at a path in a sandbox. */
export interface Mount {
  readonly volumeId: string;
  readonly path: string;
  readonly access: MountAccess;
  readonly subpath?: string | undefined;
}

/** What one read said of a sandbox. Extend it freely: it comes back to you and never reaches users. */
export interface SandboxRecord {
  readonly id: string;
  /** A key of the declaration's `states`. */
  readonly nativeState: string;
  readonly labels: Labels;
  /** ISO 8601, like every time here. */
  readonly createdAt?: string | undefined;
  /** The deadline the provider holds, which may differ from the one asked for. */
  readonly expiresAt?: string | undefined;
  /** When it was suspended. Without it, a killed pool's suspended sandboxes are never removed. */
  readonly suspendedAt?: string | undefined;
  readonly idleStop?: IdleStop | undefined;
  /** Present, for every client, from a create with a lease until a `renew` names a deadline. */
  readonly lease?: Lease | undefined;
  /**
   * The sandbox still runs although a suspension was accepted. The provider retries that suspension
   * until a `resume`.
   */
  readonly stalledSuspend?: boolean | undefined;
  /** Why it failed or stopped, in the provider's words. */
  readonly reason?: string | undefined;
  /** Left out where a read does not show them; `sandboxes.mounts` is then asked. */
  readonly mounts?: readonly Mount[] | undefined;
  /** True from allocation until `setUp` has finished. */
  readonly needsSetUp?: boolean | undefined;
}

/** A sandbox to create or restore, validated and with the defaults filled in. */
export interface CreateRequest<Snapshot extends SnapshotRecord = SnapshotRecord> {
  /** 24 hex digits that `find` must be able to look up. Creates that share a key share it. */
  readonly submission: string;
  /** The submission came from an idempotency key, so it may have named a sandbox that is now gone. */
  readonly keyed: boolean;
  readonly image?: ImageSource | undefined;
  /** Set for a restore: just read, and ready. */
  readonly snapshot?: Snapshot | undefined;
  /** The snapshot was taken only to make this sandbox and its sibling forks. */
  readonly isFork?: boolean | undefined;
  /** The connection's own policy. */
  readonly network: string;
  /** Replaces `network` for this sandbox. Only an adapter that declares `allowLists` is given one. */
  readonly allow?: AllowList | undefined;
  readonly region?: string | undefined;
  /** The caller's labels and Beachside's own, whose keys start with `beachside.`. Store them all. */
  readonly labels: Labels;
  readonly env: Variables;
  readonly mounts: readonly Mount[];
  readonly resources?: Resources | undefined;
  readonly lifetimeSeconds: number;
  /** Replaces `lifetimeSeconds`. Only an adapter that declares `lease` is given one. */
  readonly lease?: Lease | undefined;
  /** The sandbox must be able to take a snapshot that keeps this. */
  readonly requireSnapshot?: Preserve | undefined;
}

/** What `setUp` needs to finish a new sandbox. */
export interface SetUpRequest {
  readonly env: Variables;
  /** What the create asked for. Unknown when it was recovered from a reference. */
  readonly labels?: Labels | undefined;
  readonly allow?: AllowList | undefined;
}

/** A provider's calls for sandboxes. The optional ones go with what the adapter declares. */
export interface SandboxPort<
  Sandbox extends SandboxRecord = SandboxRecord,
  Snapshot extends SnapshotRecord = SnapshotRecord,
> {
  /** Throws what `create` would refuse, without changing anything. Runs before every create. */
  check?(request: CreateRequest<Snapshot>, call: Call): Promise<void> | void;
  /**
   * Creates a sandbox. If a refusal may have left one behind, do not report `effect: "none"`:
   * Beachside then checks with `find`.
   */
  create(request: CreateRequest<Snapshot>, call: Call): Promise<Sandbox>;
  /** The live sandbox made by a submission. Null proves nothing, as the create may be in flight. */
  find(submission: string, call: Call): Promise<Sandbox | null>;
  /** Finishes a running sandbox that `needsSetUp`. Must be safe to repeat. */
  setUp?(sandbox: Sandbox, request: SetUpRequest, call: Call): Promise<void>;
  /** Null when it is gone or outside the scope. */
  get(id: string, call: Call): Promise<Sandbox | null>;
  /** May lag behind `get`. With `labels`, only sandboxes that have them all. */
  list?(page: PageRequest & { labels: Labels }, call: Call): Promise<Page<Sandbox>>;
  /** For providers whose reads leave a sandbox's mounts out. */
  mounts?(sandbox: Sandbox, call: Call): Promise<readonly Mount[]>;
  /** What suspending this sandbox would keep. Throws if it does not qualify. Changes nothing. */
  planSuspend?(sandbox: Sandbox, call: Call): Promise<Preserve> | Preserve;
  /** Like `resume` and `renew`, returns the record only if the reply shows the change. */
  suspend?(sandbox: Sandbox, preserve: Preserve, call: Call): Promise<Sandbox | void>;
  /** Starts a suspended sandbox again. */
  resume?(sandbox: Sandbox, call: Call): Promise<Sandbox | void>;
  /** Sets the deadline to `seconds` from now, in place of any lease. */
  renew?(sandbox: Sandbox, seconds: number, call: Call): Promise<Sandbox | void>;
  /** Restarts a running sandbox's lease, as `resume` must too. Safe to repeat, and wakes nothing. */
  extendLease?(sandbox: Sandbox, lease: Lease, call: Call): Promise<Sandbox | void>;
  /** Replaces its labels. Only a provider whose captures restart their source needs it. */
  relabel?(sandbox: Sandbox, labels: Labels, call: Call): Promise<void>;
  /** Refuse with `retryable` during a transition. May return a receipt for `isDestroyed`. */
  destroy(sandbox: Sandbox, call: Call): Promise<string | void>;
  /**
   * For providers that push events: waits a few seconds to hear that an accepted destroy is
   * complete. True saves every read. After false, `get` is polled as usual.
   */
  awaitDestroyed?(id: string, call: Call): Promise<boolean>;
  /**
   * A receipt that needs no reply, so that it is in the reference saved before a destroy is sent.
   * What `destroy` returns replaces it. Does no IO.
   */
  receiptFor?(sandbox: Sandbox): string | undefined;
  /** For providers where `get` gives null before the machine is gone. */
  isDestroyed?(id: string, receipt: string, call: Call): Promise<boolean>;
  /** Must be safe to repeat. */
  preview?(sandbox: Sandbox, port: number, call: Call): Promise<Preview>;
  /** Does no IO. Asked again after each resume, with the latest record. */
  guest(sandbox: Sandbox): Guest;
}

/** What one read said of a snapshot, volume or image. */
export interface StoredRecord {
  readonly id: string;
  readonly nativeState: string;
  readonly name?: string | undefined;
  readonly createdAt?: string | undefined;
  readonly sizeBytes?: number | undefined;
  readonly reason?: string | undefined;
  /** Saved in the reference and handed back to `get`, such as the version a name stood for. */
  readonly facts?: Facts | undefined;
}

export interface StoredPort<Stored extends StoredRecord = StoredRecord> {
  /** Null when gone. Throws `CONFLICT` if `facts` show that the id now means something else. */
  get(target: { id: string; facts: Facts }, call: Call): Promise<Stored | null>;
  /** What a submission made. Null proves nothing. */
  find(submission: string, call: Call): Promise<Stored | null>;
  /** One page of those in the scope. */
  list(page: PageRequest, call: Call): Promise<Page<Stored>>;
  /** Deletes the resource. `record` has just been read. */
  delete(record: Stored, call: Call): Promise<void>;
}

/** What one read said of a snapshot. */
export interface SnapshotRecord extends StoredRecord {
  /** Left out when the provider does not say, as for a snapshot made elsewhere. */
  readonly preserve?: Preserve | undefined;
  readonly sourceSandboxId?: string | undefined;
  readonly labels?: Labels | undefined;
}

/** How a capture will go. The actors run the stop and the restart as stages of their own. */
export interface CapturePlan {
  readonly preserve: Preserve;
  /** First `suspend` the running source, keeping its filesystem only. */
  readonly stopSource?: boolean;
  /** Afterwards `resume` the source that was stopped. */
  readonly restartSource?: boolean;
}

/** A provider's calls for snapshots. */
export interface SnapshotPort<
  Sandbox extends SandboxRecord = SandboxRecord,
  Snapshot extends SnapshotRecord = SnapshotRecord,
> extends StoredPort<Snapshot> {
  /**
   * Says how the source would be captured, or throws if it cannot be. Without `preserve`, use the
   * connection's default.
   */
  plan(
    source: Sandbox,
    preserve: Preserve | undefined,
    call: Call,
  ): Promise<CapturePlan> | CapturePlan;
  /** Returns the snapshot if the reply names it. Otherwise `find` is polled. */
  capture(
    source: Sandbox,
    request: { submission: string; preserve: Preserve; labels: Labels },
    call: Call,
  ): Promise<Snapshot | void>;
}

/** A volume to create. */
export interface VolumeRequest {
  readonly submission: string;
  /** Without one, name the volume after the submission. */
  readonly name?: string | undefined;
  readonly sizeBytes?: number | undefined;
}

/** A provider's calls for volumes. */
export interface VolumePort<Volume extends StoredRecord = StoredRecord> extends StoredPort<Volume> {
  /** `find` gets only the submission, so a native name must hold it as well as the caller's name. */
  create(request: VolumeRequest, call: Call): Promise<Volume>;
}

/** What one read said of an image. */
export interface ImageRecord extends StoredRecord {
  readonly visibility: "public" | "private";
  /** The OCI reference it was built from. */
  readonly source?: string | undefined;
  /** Native resources known to use it, such as warm pools. Left out when they cannot be read. */
  readonly dependencies?: readonly string[] | undefined;
}

/** A Dockerfile, read from this machine. */
export interface Dockerfile {
  readonly text: string;
  /** A tar archive of the files that it copies, if it copies any. */
  readonly context?: Uint8Array | undefined;
  /** The same for an equal text and context. */
  readonly digest: string;
}

/** An image to build. */
export interface BuildRequest {
  readonly submission: string;
  /** An OCI reference, unless there is a `dockerfile`. */
  readonly source: string;
  /**
   * Equal builds share a submission, so `build` should return that submission's image if it exists.
   */
  readonly dockerfile?: Dockerfile | undefined;
  readonly resources?: Resources | undefined;
}

/** A provider's calls for the images that it builds and keeps. */
export interface ImagePort<Built extends ImageRecord = ImageRecord> extends StoredPort<Built> {
  /** Starts the build. `get` is then polled. */
  build(request: BuildRequest, call: Call): Promise<Built>;
  /** The whole log of its build so far. */
  readLog?(image: Built, call: Call): Promise<Uint8Array | undefined>;
}
