import type { SandboxState, StoredState } from "./states.js";
import type { Preserve, Preview } from "./values.js";

/** Native state names and what each means. One that is missing here reads as `outcome-unknown`. */
export type StateMap<State extends string> = Readonly<
  Record<string, Exclude<State, "outcome-unknown">>
>;

/**
 * What a provider offers, as data. Capabilities, refusals, per-provider diagrams, the support table
 * and the generated tests all read it. Whatever is left out is `UNSUPPORTED`.
 */
export interface Declaration {
  /** If the provider has one state for both a first boot and a resume, map it to `creating`. */
  readonly states: StateMap<SandboxState>;
  /** Network policies a connection can ask for, such as `internet` and `blocked`. */
  readonly networks: readonly string[];
  /** A create takes `allow`. `sandboxes.check` must refuse any list that would not be enforced. */
  readonly allowLists?: boolean;
  /** What a suspension can keep. Needs `sandboxes.suspend` and `sandboxes.resume`. */
  readonly suspension?: readonly Preserve[];
  /** Where a sandbox goes when its lifetime ends. Needs `sandboxes.renew`. */
  readonly expiry?: "deleted" | "archived" | "paused";
  /** What the provider's timers do with an unused sandbox. Needs `sandboxes.extendLease`. */
  readonly lease?: {
    /** The least that such a suspension preserves. */
    readonly keeps: Preserve;
    /**
     * True if an unused sandbox is deleted after `keepSeconds`. Otherwise it stays until destroyed.
     */
    readonly deletes: boolean;
  };
  /** `sandboxes.resume` can bring a failed sandbox back. */
  readonly resumesFailed?: boolean;
  /** Sandboxes keep labels and lists filter by them. Keyed creates and `reap` depend on it. */
  readonly labels?: boolean;
  /** Lists show only the sandboxes that Beachside made, not all in the scope. */
  readonly listsOwnOnly?: boolean;
  /** The provider never holds two live sandboxes for one submission, even when creates race. */
  readonly uniqueSubmissions?: boolean;
  /**
   * The same create sent twice makes one sandbox. With this or `uniqueSubmissions`, a create whose
   * reply is lost is sent again.
   */
  readonly idempotentCreates?: boolean;
  /** Create-time variables reach every command, also after reopening. */
  readonly env?: boolean;
  /** The guest has `processes`: streams, stdin, signals, terminals and `onOutput`. */
  readonly processes?: boolean;
  /** Its transport has a `channel`, which `forwardPort` needs. */
  readonly forwards?: boolean;
  /** Needs `sandboxes.preview`. */
  readonly previews?: readonly Preview["access"][];
  readonly snapshots?: {
    readonly states: StateMap<StoredState>;
    readonly preserve: readonly Preserve[];
    /**
     * One submission never makes two snapshots, so a lost request is sent again. The same goes for
     * volumes and images.
     */
    readonly uniqueSubmissions?: boolean;
    /**
     * A snapshot cannot be deleted while a sandbox restored from it lives, so `sandboxes.destroy`
     * must delete a fork's snapshot.
     */
    readonly pinnedByCopies?: boolean;
    /** The states in which a sandbox can be captured. */
    readonly from: readonly ("running" | "paused" | "archived")[];
    /** A capture's `labels` are kept, and come back in its record. */
    readonly labels?: boolean;
  };
  readonly volumes?: {
    readonly states: StateMap<StoredState>;
    readonly uniqueSubmissions?: boolean;
    readonly readOnly: boolean;
    readonly subpaths: boolean;
    /** A restore can attach volumes. */
    readonly atRestore: boolean;
    /** A finished write is known to survive the sandbox, which `require-durable` asks for. */
    readonly durable: boolean;
  };
  readonly images?: {
    /** A create accepts `Image.prepared`. */
    readonly prepared?: boolean;
    readonly uniqueSubmissions?: boolean;
    /** How a create treats `Image.oci`: boots it as it is, or builds an image that then remains. */
    readonly oci?: "direct" | "built";
    /** A build accepts `Image.dockerfile`. */
    readonly dockerfiles?: boolean;
    /** Present when images can be built, listed and deleted. Needs the session's `images`. */
    readonly states?: StateMap<StoredState>;
  };
  /** Status reads a client may spend on waiting, however many resources wait. */
  readonly pollsPerMinute?: number;
}
