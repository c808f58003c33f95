import type { Effect, ErrorCode } from "./errors.js";
import type { RecoveryReference } from "./references.js";
import type {
  ActorKind,
  FanOutState,
  OperationKind,
  OperationState,
  ProcessState,
  SandboxState,
  StoredState,
} from "./states.js";
import type { Labels } from "./values.js";

/** A state of any statechart. */
export type ActorState = SandboxState | StoredState | ProcessState | OperationState | FanOutState;

/** What is known of a command, a process or a file change. Never its arguments or variables. */
export interface ActorDetails {
  /** The first word of a command, without its directory. */
  readonly program?: string | undefined;
  /** Null when it ended without one. */
  readonly exitCode?: number | null | undefined;
  /** The signal that killed it, such as `SIGKILL`. */
  readonly signal?: string | null | undefined;
  /** It was ended at its deadline. */
  readonly timedOut?: boolean | undefined;
  /** The file or directory that is changed. */
  readonly path?: string | undefined;
}

/** Something this client runs a statechart for. Plain JSON, with no secret. */
export interface ActorSummary extends ActorDetails {
  readonly kind: ActorKind;
  /** The provider's id. Until the provider has named a new resource, the id of its submission. */
  readonly id: string;
  /** For an operation, which one it is. */
  readonly operation?: OperationKind;
  /** For an operation, a process or a fork, the `id` of the resource it belongs to. */
  readonly resourceId?: string;
  /** For a sandbox. Until the provider has shown it, those that its create asked for. */
  readonly labels?: Labels;
  /** For a snapshot, volume or image that has one. */
  readonly name?: string;
}

/** One change of state. */
export interface TransitionEvent extends ActorSummary {
  /** Null when the client first learns of it. */
  readonly from: ActorState | null;
  readonly to: ActorState;
  /** The state nested in `to` that it entered, such as `reconciling`. */
  readonly step?: string;
  /** The statechart event, such as `suspend`, `lost` or `seen.paused`. */
  readonly event: string;
  /** Milliseconds since 1970. */
  readonly at: number;
  /** The submission id that earlier events used, on the first event with the provider's id. */
  readonly previousId?: string;
  /** Why it failed, was refused or is unknown. */
  readonly error?: { readonly code: ErrorCode; readonly effect: Effect; readonly message: string };
  /** On entering `outcome-unknown`: what `recover()` takes. */
  readonly reference?: RecoveryReference;
}

/** The attributes of a span, or of one of its events. */
export type SpanAttributes = Record<string, string | number | boolean>;

/** The part of an OpenTelemetry span in use. */
export interface Span {
  /** Called for each change of state. */
  addEvent(name: string, attributes?: SpanAttributes): unknown;
  /** Called with what the operation has learnt. */
  setAttributes(attributes: SpanAttributes): unknown;
  /** Called when the operation fails. */
  setStatus(status: { code: number; message?: string }): unknown;
  /** Called once. */
  end(): void;
}

/** The part of an OpenTelemetry tracer in use, so that Beachside need not depend on it. */
export interface Tracer {
  /** Called once for each operation. */
  startSpan(name: string, options?: { kind?: number; attributes?: SpanAttributes }): Span;
}
