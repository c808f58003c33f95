// What every simulator looks like from outside, so that one test can drive any of them.
import type { BoundAdapter } from "../../contract/adapter.js";

/** What a request is for, in the same words for every provider. A restore is a `create`. */
export type SimulatorAction =
  | "create"
  | "suspend"
  | "resume"
  | "renew"
  | "destroy"
  | "capture"
  | "snapshot.delete"
  | "volume.create"
  | "volume.delete"
  | "image.build"
  | "image.delete"
  | "exec"
  | "upload"
  | "download"
  | "preview"
  | "read"
  | "list"
  | "other";

/** The options that every simulator takes. */
export interface SimulatorOptions {
  /** Added to every round trip, half on each leg, in real time. Default 0. */
  readonly latencyMs?: number | undefined;
  /** How long each change of state takes on the simulator's clock. Default 10. */
  readonly transitionMs?: number | undefined;
  readonly rateLimit?: SimulatorRateLimit | undefined;
  /** How guests are isolated. With `none`, commands run as you, in a plain directory. */
  readonly guests?: "bubblewrap" | "none" | undefined;
  /** Programs that guests lack, such as `python3`. Needs bubblewrap. */
  readonly hidePrograms?: readonly string[] | undefined;
  /** How many of the latest requests the log keeps at least. Default 20,000. */
  readonly logLimit?: number | undefined;
  /** Keeps each HTTP request's headers and JSON bodies in the log, secrets included. */
  readonly recordBodies?: boolean | undefined;
}

/** Requests past the limit get the provider's own 429 until the window ends. */
export interface SimulatorRateLimit {
  readonly requests: number;
  /** On the simulator's clock. Default 60. */
  readonly perSeconds?: number | undefined;
  /** What counts. Default: every request. */
  readonly actions?: readonly SimulatorAction[] | undefined;
}

/** One entry in a simulator's log of requests. */
export interface SimulatorRequest {
  /** Counts from 0, and goes on counting when the log drops old entries. */
  readonly sequence: number;
  /** A route pattern such as `POST /sandbox/:id/start`, or an RPC's name. */
  readonly operation: string;
  readonly action: SimulatorAction;
  /** The path and query as sent. HTTP only. */
  readonly url?: string | undefined;
  /** When it arrived, on the simulator's clock. */
  readonly at: number;
  /** The HTTP or gRPC status that the provider chose, even if a fault then lost the reply. */
  status?: number;
  /** The injected fault that it met. */
  fault?: Fault["kind"];
  /** False once it has been answered, dropped, or given up by the client. */
  open: boolean;
  /** With `recordBodies`. */
  sent?: RecordedMessage;
  /** With `recordBodies`: the reply before any fault changed it. */
  reply?: RecordedMessage;
}

/** The headers and body of a request or a reply. */
export interface RecordedMessage {
  readonly headers: Readonly<Record<string, string>>;
  /** The text of a JSON or NDJSON body. Other bodies are not kept. */
  body?: string;
}

/** Which requests meet a fault. A request must match every selector given. */
export interface FaultSelector {
  readonly action?: SimulatorAction | readonly SimulatorAction[] | undefined;
  readonly operation?: string | undefined;
  /** Matches the requests for which it returns true. */
  readonly when?: ((request: Readonly<SimulatorRequest>) => boolean) | undefined;
  /** Lets this many matches through first. */
  readonly skip?: number | undefined;
  /** How often it strikes. Default 1, or without end when `probability` is given. */
  readonly times?: number | undefined;
  /** The chance, from 0 to 1, that it strikes a match. */
  readonly probability?: number | undefined;
  /** The same seed strikes the same matches. Default 1. */
  readonly seed?: number | undefined;
}

export type Garbling = "truncated" | "html" | "oversized" | "unknown-fields" | "unknown-state";

/** What happens to one request. `before` and `after` are relative to the provider acting on it. */
export type RequestFault =
  /** The provider's own error reply, with nothing applied. `status` is HTTP's, also for gRPC. */
  | {
      readonly kind: "refuse";
      readonly status: number;
      readonly retryAfterSeconds?: number | undefined;
      readonly message?: string | undefined;
      /** The provider's error code, where it has them. */
      readonly code?: string | undefined;
    }
  /** Waits in real time, by default `before`. A client that gives up does not cancel the request. */
  | { readonly kind: "delay"; readonly ms: number; readonly stage?: "before" | "after" | undefined }
  /** Never finishes answering; by default `before`. With `headers` it is applied and they are sent. */
  | { readonly kind: "hang"; readonly stage?: "before" | "after" | "headers" | undefined }
  /** Drops the connection with nothing applied. */
  | { readonly kind: "drop-before" }
  /** Applies the request, then drops the connection. */
  | { readonly kind: "drop-after" }
  /** Applies it and drops the connection mid-body: by default halfway through the first chunk. */
  | { readonly kind: "cut"; readonly afterBytes?: number | undefined }
  /** Applies it and delivers a complete but damaged reply. Default `truncated`. */
  | { readonly kind: "garble"; readonly as?: Garbling | undefined }
  /** Runs a command and ends the reply cleanly, with no output or exit status. Only meets `exec`. */
  | { readonly kind: "end-early" };

/** A fault for `inject()`. */
export type Fault =
  | (RequestFault & FaultSelector)
  /** Until it is removed, drops every connection that is `afterMs` old, in real time. */
  | { readonly kind: "sever"; readonly afterMs: number };

/** Runs with real time, and can jump ahead. Commands inside guests keep real time. */
export interface SimulatorClock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Resolves when every expiry, idle stop and transition that fell due has happened. */
  advance(seconds: number): Promise<void>;
}

/** A change to a resource that a client's request really made. Commands and files are not listed. */
export interface SimulatorEffect {
  readonly action: SimulatorAction;
  /** The resource that was made, changed or deleted. */
  readonly id: string;
}

/** A sandbox, as the simulator holds it. */
export interface SimulatedSandbox {
  readonly id: string;
  readonly nativeState: string;
  readonly phase: "running" | "paused" | "stopped" | "changing" | "failed";
  readonly labels: Readonly<Record<string, string>>;
}

/** A snapshot, volume or image, as the simulator holds it. */
export interface SimulatedArtifact {
  readonly id: string;
  readonly name: string;
  readonly nativeState: string;
}

/** What the account holds, whatever the provider's lists say. Stock images are left out. */
export interface SimulatedResources {
  readonly sandboxes: readonly SimulatedSandbox[];
  readonly snapshots: readonly SimulatedArtifact[];
  readonly volumes: readonly SimulatedArtifact[];
  readonly images: readonly SimulatedArtifact[];
}

/**
 * Changes made outside the client. Each is complete when it resolves, and is not listed in
 * `effects`.
 */
export interface Outside {
  /** Stops a sandbox. */
  stop(id: string): Promise<void>;
  /** Puts a sandbox into the provider's failed state. */
  fail(id: string): Promise<void>;
  /** Deletes a sandbox. */
  remove(id: string): Promise<void>;
  /** Makes a running sandbox in the same account, as another tool would, and gives its id. */
  create(): Promise<string>;
  /** Stalls every transition until the returned function is called. */
  hold(): () => void;
}

/** A provider on loopback. `Config` is what its adapter's factory takes. */
export interface Simulator<Config = Record<string, unknown>> extends AsyncDisposable {
  readonly url: string;
  readonly apiKey: string;
  /** A setup for `Beachside.connect`, with this simulator's key and `endpoint` unless overridden. */
  adapter(config?: Partial<Config>): BoundAdapter;
  /** Oldest first. */
  readonly requests: readonly Readonly<SimulatorRequest>[];
  /** Oldest first, and complete since the last `clearRecords()`. */
  readonly effects: readonly SimulatorEffect[];
  /** Empties `requests` and `effects`. */
  clearRecords(): void;
  /** What the account holds now. It is not logged as a request. */
  resources(): SimulatedResources;
  /** Returns the function that removes the fault. A request meets at most one: the oldest. */
  inject(fault: Fault): () => void;
  /** Removes every fault. Requests that already hang go on hanging. */
  heal(): void;
  readonly clock: SimulatorClock;
  readonly outside: Outside;
  /** Drops every connection, ends every guest and removes their files. Safe to repeat. */
  close(): Promise<void>;
}
