import type { Call } from "../contract/call.js";
import type { BeachsideError } from "../contract/errors.js";
import type { ActorSummary } from "../contract/events.js";
import type { Facts, StoredReference } from "../contract/references.js";
import type { ImageRecord, SnapshotRecord, StoredPort, StoredRecord } from "../contract/session.js";
import type { StoredKind, StoredState } from "../contract/states.js";
import type { Request } from "../machines/events.js";
import { refusal } from "./failures.js";
import { ResourceActor } from "./resource.js";
import type { Runtime } from "./runtime.js";

export interface StoredRecords {
  snapshot: SnapshotRecord;
  volume: StoredRecord;
  image: ImageRecord;
}

type Target = Pick<StoredReference<StoredKind>, "id" | "facts" | "ownership">;

/** The adapter's port for a kind, or `UNSUPPORTED`. */
export function storedPort<Kind extends StoredKind>(
  runtime: Runtime,
  kind: Kind,
): StoredPort<StoredRecords[Kind]> {
  const port = runtime.declares[`${kind}s`]?.states && runtime.session[`${kind}s`];
  return runtime.require(port, kind === "image" ? "managing images" : `${kind}s`) as never;
}

export function storedStateOf(
  runtime: Runtime,
  kind: StoredKind,
  { nativeState }: StoredRecord,
): StoredState {
  const states = runtime.declares[`${kind}s`]?.states ?? {};
  return (Object.hasOwn(states, nativeState) && states[nativeState]) || "outcome-unknown";
}

/** A name can be reused for a new snapshot, so the facts are part of the key. */
function keyOf(kind: StoredKind, { id, facts }: Omit<Target, "ownership">): string {
  return `${kind}:${id}:${JSON.stringify(facts, Object.keys(facts).sort())}`;
}

/** A snapshot, volume or image. */
export class StoredActor<Kind extends StoredKind> extends ResourceActor<
  StoredState,
  StoredRecords[Kind]
> {
  declare readonly kind: Kind;
  facts: Facts = {};
  ownership: Target["ownership"] = "unknown";

  /** The client's one actor for this resource. */
  static for<Kind extends StoredKind>(
    runtime: Runtime,
    kind: Kind,
    target: Target,
  ): StoredActor<Kind> {
    storedPort(runtime, kind);
    const actor = runtime.actors.obtain(
      keyOf(kind, target),
      () => new StoredActor<Kind>(runtime, kind, target.id, true),
    );
    actor.facts = { ...target.facts, ...actor.facts };
    if (target.ownership === "verified-created") actor.ownership = target.ownership;
    return actor;
  }

  /** An actor for a resource that the provider has not named yet. */
  static unborn<Kind extends StoredKind>(
    runtime: Runtime,
    kind: Kind,
    submission: string,
  ): StoredActor<Kind> {
    const actor = new StoredActor<Kind>(runtime, kind, submission, false);
    actor.ownership = "verified-created";
    runtime.actors.set(`${kind}:${submission}`, actor);
    return actor;
  }

  get reference(): StoredReference<Kind> {
    const { kind, id, ownership, facts } = this;
    return { ...this.runtime.origin, kind, id, ownership, facts };
  }

  override summary(): ActorSummary {
    const name = this.record?.name;
    return { kind: this.kind, id: this.id, ...(name && { name }) };
  }

  refuse(request: Request): BeachsideError {
    const { kind, id, state, record } = this;
    const native = state === "deleted" ? "" : ` ("${record?.nativeState}" at the provider)`;
    const code = state === "deleted" ? "NOT_FOUND" : request === "use" ? "UNAVAILABLE" : "CONFLICT";
    return refusal(
      code,
      `Cannot ${request} ${kind} ${id}: it is ${state}${native}.${this.because}`,
    );
  }

  protected fetch(call: Call): Promise<StoredRecords[Kind] | null> {
    const port = storedPort(this.runtime, this.kind);
    return this.identified
      ? port.get({ id: this.id, facts: this.facts }, call)
      : port.find(this.id, call);
  }

  protected stateOf(record: StoredRecord): StoredState {
    return storedStateOf(this.runtime, this.kind, record);
  }

  protected override remember(record: StoredRecords[Kind]): void {
    super.remember(record);
    // A fact keeps its first value, so that `get` can detect a later change.
    this.facts = { ...record.facts, ...this.facts };
    this.runtime.actors.obtain(keyOf(this.kind, this), () => this);
  }
}
