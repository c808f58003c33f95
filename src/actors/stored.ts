import type { Call } from "../contract/call.js";
import type { BeachsideError, Outcome } from "../contract/errors.js";
import type { ActorSummary } from "../contract/events.js";
import type { Facts, StoredReference } from "../contract/references.js";
import type { ImageRecord, SnapshotRecord, StoredPort, StoredRecord } from "../contract/session.js";
import type { StoredKind, StoredState } from "../contract/states.js";
import type { Request } from "../machines/events.js";
import type { ReadOptions } from "./caller.js";
import { refusal } from "./failures.js";
import type { Ticket, Token } from "./plan.js";
import { ResourceActor } from "./resource.js";
import type { Runtime } from "./runtime.js";

export interface StoredRecords {
  snapshot: SnapshotRecord;
  volume: StoredRecord;
  image: ImageRecord;
}

const FACT = "fact.";

type Target = Pick<StoredRecord, "id" | "facts"> & Partial<Pick<StoredReference<"">, "ownership">>;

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
function keyOf(kind: StoredKind, { id, facts = {} }: Target): string {
  return `${kind}:${id}:${JSON.stringify(facts, Object.keys(facts).sort())}`;
}

/** A snapshot, volume or image. */
export class StoredActor<Kind extends StoredKind> extends ResourceActor<
  StoredState,
  StoredRecords[Kind]
> {
  declare readonly kind: Kind;
  facts: Facts = {};
  ownership: StoredReference<Kind>["ownership"] = "unknown";

  /** The client's one actor for this resource. */
  static for<Kind extends StoredKind>(
    runtime: Runtime,
    kind: Kind,
    target: Target,
  ): StoredActor<Kind> {
    storedPort(runtime, kind);
    const make = (): StoredActor<Kind> => new StoredActor(runtime, kind, target.id, true);
    const actor = runtime.actors.obtain(keyOf(kind, target), make);
    actor.facts = { ...target.facts, ...actor.facts };
    if (target.ownership === "verified-created") actor.ownership = target.ownership;
    return actor;
  }

  /** What a submission has made, as the provider shows it now. */
  static async find<Kind extends StoredKind>(
    runtime: Runtime,
    kind: Kind,
    submission: string,
    options: ReadOptions,
  ): Promise<StoredActor<Kind> | undefined> {
    const port = storedPort(runtime, kind);
    const record = await runtime.caller.read((call) => port.find(submission, call), options);
    if (!record || storedStateOf(runtime, kind, record) === "deleted") return undefined;
    const actor = StoredActor.for(runtime, kind, { id: record.id, facts: record.facts });
    actor.report(actor.sight(record));
    return actor;
  }

  /** The actor that `noteIn` saved, or one for what the submission will make. */
  static saved<Kind extends StoredKind>(
    runtime: Runtime,
    kind: Kind,
    { submission, token }: Ticket,
  ): StoredActor<Kind> {
    const ownership = token.deletes ? "unknown" : "verified-created";
    const saved = Object.entries(token).filter(([name]) => name.startsWith(FACT));
    const facts = Object.fromEntries(saved.map(([name, fact]) => [name.slice(FACT.length), fact]));
    if (token[kind] !== undefined)
      return StoredActor.for(runtime, kind, { id: String(token[kind]), facts, ownership });
    const actor = new StoredActor<Kind>(runtime, kind, submission, false);
    actor.ownership = ownership;
    runtime.actors.set(`${kind}:${submission}`, actor);
    return actor;
  }

  /** Saves which one an operation is about, once the provider has named it. */
  noteIn(token: Token): void {
    if (!this.identified) return;
    token[this.kind] = this.id;
    for (const [name, value] of Object.entries(this.facts)) token[FACT + name] = value;
  }

  get port(): StoredPort<StoredRecords[Kind]> {
    return storedPort(this.runtime, this.kind);
  }

  /** What a failed call says that it left behind. */
  get outcome(): Outcome {
    return this.identified && !this.isOver ? { [this.kind]: this.reference } : {};
  }

  get reference(): StoredReference<Kind> {
    const { kind, id, ownership, facts } = this;
    return { ...this.runtime.origin, kind, id, ownership, facts };
  }

  summary(): ActorSummary {
    const name = this.record?.name;
    return { kind: this.kind, id: this.id, ...(name && { name }) };
  }

  refuse(request: Request): BeachsideError {
    const { kind, id, state, record } = this;
    const native = state === "deleted" ? "" : ` ("${record?.nativeState}" at the provider)`;
    const code = state === "deleted" ? "NOT_FOUND" : request === "use" ? "UNAVAILABLE" : "CONFLICT";
    const message = `Cannot ${request} ${kind} ${id}: it is ${state}${native}.${this.because}`;
    return refusal(code, message);
  }

  protected fetch(call: Call): Promise<StoredRecords[Kind] | null> {
    const { port, id, facts } = this;
    return this.identified ? port.get({ id, facts }, call) : port.find(id, call);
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
