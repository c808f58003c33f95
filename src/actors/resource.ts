import type { Call } from "../contract/call.js";
import type { BeachsideError } from "../contract/errors.js";
import type { TransitionEvent } from "../contract/events.js";
import type { SandboxState, StoredKind, StoredState } from "../contract/states.js";
import type { Request, ResourceEvent } from "../machines/events.js";
import { Deadline, pollPauseMs } from "./backoff.js";
import { Chart } from "./chart.js";
import { redact, refusal } from "./failures.js";
import { Line } from "./line.js";
import type { Subject } from "./plan.js";
import type { Runtime } from "./runtime.js";
import { waitForState } from "./wait-for.js";

export interface NativeRecord {
  readonly id: string;
  readonly nativeState: string;
  readonly reason?: string | undefined;
}

/** What one read or reply showed. Without a record, the resource was not there. */
export interface Sighting<State, Native> {
  readonly state: State | "deleted";
  readonly record: Native | null;
  /** When the read began, so that a slow one cannot overwrite a newer one. */
  readonly stamp: number;
}

/** Drives the chart of something the provider keeps: a sandbox, snapshot, volume or image. */
export abstract class ResourceActor<
  State extends SandboxState | StoredState,
  Native extends NativeRecord,
> extends Chart<State, ResourceEvent> {
  /** The newest record. Undefined until the first read. */
  record: Native | undefined;
  /** Values to keep out of errors, such as a sandbox's variables. */
  secrets: readonly string[] = [];
  readonly queue = new Line();
  #clock = 0;
  #newest = 0;
  #lastSeen: Sighting<State, Native> | undefined;

  protected constructor(
    runtime: Runtime,
    kind: "sandbox" | StoredKind,
    /** The provider's id, or the submission while `identified` is false. */
    public id: string,
    public identified: boolean,
  ) {
    super(runtime, kind);
  }

  /** By id once there is one, and until then by submission. */
  protected abstract fetch(call: Call): Promise<Native | null>;
  protected abstract stateOf(record: Native): State;
  /** The error for a request that the chart does not allow in the present state. */
  abstract refuse(request: Request): BeachsideError;

  /** The provider's own reason for the state, ready to append to a message. */
  get because(): string {
    const reason = this.#lastSeen?.record?.reason;
    const secrets = this.runtime.caller.secrets(this.secrets);
    return reason ? ` The provider says: ${redact(reason, secrets)}` : "";
  }

  /** Asks the adapter about this resource, under the client's policy for reads. */
  read<T>(work: (call: Call) => Promise<T> | T, signal?: AbortSignal): Promise<T> {
    return this.runtime.caller.read(work, { signal, secrets: this.secrets });
  }

  /** Sends one request that changes it. */
  mutate<T>(work: (call: Call) => Promise<T> | T): Promise<T> {
    return this.runtime.caller.mutate(work, { secrets: this.secrets });
  }

  /** Reads the provider, and leaves the chart as it is. */
  async look(signal?: AbortSignal): Promise<Sighting<State, Native>> {
    const stamp = ++this.#clock;
    const read = (): Promise<Native | null> => this.read((call) => this.fetch(call), signal);
    // Providers sometimes answer "not found" by mistake, so an unexpected absence is read twice.
    const expectsAbsence = !this.identified || this.isOver || this.state === "deleting";
    const record = (await read()) ?? (expectsAbsence ? null : await read());
    return this.sight(record, stamp);
  }

  /** A read made in order to wait, which counts against the provider's rate limit. */
  async poll(signal?: AbortSignal): Promise<Sighting<State, Native>> {
    await this.runtime.limits.poll(signal);
    return this.look(signal);
  }

  sight(record: Native | null, stamp = ++this.#clock): Sighting<State, Native> {
    const sighting = { record, stamp, state: record ? this.stateOf(record) : ("deleted" as const) };
    if (stamp < this.#newest || stamp < (this.#lastSeen?.stamp ?? 0)) return sighting;
    if (record || this.identified) this.#lastSeen = sighting;
    if (record) this.remember(record);
    return sighting;
  }

  /** Moves the chart, unless the read is stale or another operation is the one moving it. */
  report({ state, stamp }: Omit<Sighting<State, Native>, "record">, submission?: string): void {
    const { current } = this.queue;
    if (stamp < this.#newest || (current && current.submission !== submission)) return;
    this.#newest = stamp;
    this.send(`seen.${state}`);
  }

  /** Reads the provider and follows it. An operation that nobody waits for is checked on first. */
  async refresh(signal?: AbortSignal): Promise<Sighting<State, Native>> {
    await this.queue.current?.nudge(signal);
    const sighting = await this.look(signal);
    this.report(sighting);
    return sighting;
  }

  /** As `refresh`, for a caller that goes by the chart and not by the read. */
  async catchUp(signal?: AbortSignal): Promise<State | "deleted"> {
    const sighting = await this.refresh(signal);
    await this.#rereadIfDropped(sighting, signal);
    return sighting.state;
  }

  /** The first read of a handle that was asked for by reference. */
  async open(signal?: AbortSignal): Promise<this> {
    const sighting = await this.look(signal);
    if (sighting.state !== "deleted" || !this.isNew) this.report(sighting);
    if (sighting.state === "deleted") {
      const message = `The ${this.kind} ${this.id} does not exist. It was deleted, or it expired.`;
      throw refusal("NOT_FOUND", message);
    }
    await this.#rereadIfDropped(sighting, signal);
    return this;
  }

  /** Reads until no transition is under way, and gives the state that the first read found. */
  async settle(signal?: AbortSignal): Promise<State | "deleted"> {
    const { caller, limits, settings } = this.runtime;
    const found = await this.catchUp(signal);
    const seconds = found === "capturing" ? settings.captureSeconds : caller.timeouts.waitSeconds;
    const deadline = new Deadline(seconds);
    for (let attempt = 1; this.snapshot.hasTag("passing"); attempt += 1) {
      const message = `The ${this.kind} ${this.id} is still ${this.state} after ${seconds} s.`;
      if (deadline.passed) throw refusal("TIMEOUT", message);
      await limits.poll(signal, pollPauseMs(attempt));
      await this.catchUp(signal);
    }
    return found;
  }

  /** The record, if the chart allows the request. It reads again before refusing, or if `fresh`. */
  async ensure(request: "use" | "renew", signal?: AbortSignal, fresh = false): Promise<Native> {
    if ((fresh || !this.allows(request)) && this.step !== "confirmed") await this.settle(signal);
    return this.recordFor(request);
  }

  /** The newest record, if the chart allows the request now. */
  recordFor(request: Request): Native {
    if (this.record && this.allows(request)) return this.record;
    throw this.refuse(request);
  }

  waitFor(states: readonly State[], signal?: AbortSignal): Promise<State> {
    const ends: readonly string[] = states;
    return waitForState(this, states, {
      signal,
      seconds: this.runtime.settings.captureSeconds,
      isHopeless: () =>
        this.isOver || (this.state === "failed" && !ends.some((end) => end.startsWith("delet"))),
      check: (checking) => this.runtime.limits.poll(checking).then(() => this.refresh(checking)),
    });
  }

  /** Links an operation to this chart. Without `request`, it only follows what is under way. */
  subject(submission: string, request?: Request): Subject {
    let begunAt = this.#clock;
    const isOurs = (): boolean => (this.queue.current?.submission ?? submission) === submission;
    return {
      begin: () => {
        if (request && !this.send(request)) throw this.refuse(request);
        begunAt = this.#newest = ++this.#clock;
      },
      hear: (answer, cause) => isOurs() && this.send(answer, cause),
      rest: (cause) => {
        if (!isOurs()) return;
        const { code, effect } = cause.error ?? {};
        const seen = this.#lastSeen;
        const gaveUp = code === "OUTCOME_UNKNOWN" && effect === "unknown";
        if (effect === "none") this.send("refused", cause);
        if (gaveUp) this.send("timeout", cause);
        else if (seen && seen.stamp > begunAt) this.#conclude(seen.state);
        else if (effect && effect !== "none") this.send("timeout", cause);
        this.#newest = ++this.#clock;
      },
    };
  }

  /** An operation that begins during a read drops it, and may not have made one of its own yet. */
  async #rereadIfDropped(sighting: Sighting<State, Native>, signal?: AbortSignal): Promise<void> {
    const { caller, limits } = this.runtime;
    const deadline = new Deadline(caller.timeouts.waitSeconds);
    let last = sighting;
    const isBehind = (): boolean => last.stamp < this.#newest && last.state !== this.state;
    for (let attempt = 1; isBehind() && !deadline.passed; attempt += 1) {
      await limits.poll(signal, pollPauseMs(attempt));
      last = await this.refresh(signal);
    }
  }

  /**
   * An unexpected state first moves the chart to `outcome-unknown`. The request is over, so a
   * second event moves it on to that state.
   */
  #conclude(state: State | "deleted"): void {
    this.send(`seen.${state}`);
    if (this.state !== state) this.send(`seen.${state}`);
  }

  protected remember(record: Native): void {
    this.record = record;
    this.id = record.id;
    this.identified = true;
  }

  protected override changed(event: TransitionEvent): void {
    this.runtime.traces?.record(event);
  }
}
