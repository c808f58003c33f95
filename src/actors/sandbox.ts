import { Advice } from "../contract/advice.js";
import type { Call } from "../contract/call.js";
import type { BeachsideError } from "../contract/errors.js";
import type { ActorSummary, TransitionEvent } from "../contract/events.js";
import type { Guest } from "../contract/guest.js";
import { RESERVED_PREFIX } from "../contract/labels.js";
import type { SandboxReference } from "../contract/references.js";
import { isUnexplainedRefusal } from "../contract/results.js";
import type { SandboxPort, SandboxRecord } from "../contract/session.js";
import type { SandboxState } from "../contract/states.js";
import type { Labels } from "../contract/values.js";
import type { Request } from "../machines/events.js";
import { Deadline } from "./backoff.js";
import type { CallOptions, ReadOptions } from "./caller.js";
import { refusal, UnansweredError } from "./failures.js";
import type { KeepAlive } from "./keep-alive.js";
import { LeaseKeeper } from "./lease.js";
import { ignore } from "./notify.js";
import { ResourceActor } from "./resource.js";
import type { Runtime } from "./runtime.js";

const ATTEMPTS_PER_CHECK = 3;
/** What providers answer for the guest of a sandbox that is stopped or gone. */
const SUSPECT = ["UNAVAILABLE", "NOT_FOUND", "UNAUTHENTICATED", "CONFLICT", "INVALID_ARGUMENT"];
const VERBS: Readonly<Record<string, string>> = { capture: "snapshot" };
/** The state that an expiring sandbox passes through. */
const LEADS_TO = { archived: "suspending", paused: "suspending", deleted: "deleting" } as const;

export function sandboxStateOf({ declares }: Runtime, record: SandboxRecord): SandboxState {
  const known = Object.hasOwn(declares.states, record.nativeState);
  return (known && declares.states[record.nativeState]) || "outcome-unknown";
}

export function publicLabels(labels: Labels): Labels {
  return Object.fromEntries(
    Object.entries(labels).filter(([key]) => !key.startsWith(RESERVED_PREFIX)),
  );
}

export class SandboxActor extends ResourceActor<SandboxState, SandboxRecord> {
  readonly lease = new LeaseKeeper(this);
  keepAlive: KeepAlive | undefined;
  /** The labels that its create asked for, which events show until the provider's record comes. */
  askedLabels: Labels | undefined;
  /** `secrets` holds every value of its `env`. */
  isEnvKnown = false;
  /** Why it is coming up, since providers rarely say. */
  #startingAs: "creating" | "restoring" | "resuming" = "creating";
  #wasSuspendedHere = false;
  #guest: Guest | undefined;

  /** The client's one actor for this sandbox. */
  static for(runtime: Runtime, id: string): SandboxActor {
    const make = (): SandboxActor => new SandboxActor(runtime, "sandbox", id, true);
    return runtime.actors.obtain(`sandbox:${id}`, make);
  }

  /** An actor for a sandbox that the provider has not named yet. */
  static unborn(runtime: Runtime, submission: string): SandboxActor {
    const actor = new SandboxActor(runtime, "sandbox", submission, false);
    runtime.actors.set(`sandbox:${submission}`, actor);
    return actor;
  }

  get reference(): SandboxReference {
    return { ...this.runtime.origin, kind: "sandbox", id: this.id };
  }

  get port(): SandboxPort {
    return this.runtime.session.sandboxes;
  }

  summary(): ActorSummary {
    const labels = this.record?.labels ?? this.askedLabels;
    return { kind: "sandbox", id: this.id, ...(labels && { labels: publicLabels(labels) }) };
  }

  /** Waits out calls in line and transitions under way, and throws unless the sandbox then runs. */
  async running(signal?: AbortSignal): Promise<Guest> {
    if (this.queue.members.length > 0) await this.queue.drain(signal);
    const record = await this.ensure("use", signal);
    this.lease.touch();
    return (this.#guest ??= this.port.guest(record));
  }

  async readGuest<T>(
    work: (guest: Guest, call: Call, attempt: number) => Promise<T>,
    options: ReadOptions = {},
  ): Promise<T> {
    const { caller } = this.runtime;
    let guest = await this.running(options.signal);
    const attempt = async (call: Call, count: number): Promise<T> => {
      // A sandbox that has stopped can look like an outage, and is not worth the whole budget.
      if (count % ATTEMPTS_PER_CHECK === 1) {
        caller.shareBudget(call.signal, new Deadline(0));
        await this.refresh(call.signal).catch(ignore);
        guest = await this.running(call.signal);
      }
      return work(guest, call, count);
    };
    return this.lease
      .during(caller.read(attempt, this.#guarded(options)))
      .catch((error: unknown) => this.#doubt(error, options.signal));
  }

  async mutateGuest<T>(
    work: (guest: Guest, call: Call) => Promise<T>,
    options: CallOptions = {},
  ): Promise<T> {
    const guest = await this.running(options.signal);
    return this.lease
      .during(this.runtime.caller.mutate((call) => work(guest, call), this.#guarded(options)))
      .catch((error: unknown) => this.#doubt(error, options.signal));
  }

  /** Tells the guest that a command's output has been delivered. */
  release(command: string): void {
    this.#guest?.commands.release?.(command);
  }

  /**
   * Keeps delivered output out of a snapshot. It runs inside a queued operation, so it must not
   * wait for the queue. Failures are ignored.
   */
  async flush(signal?: AbortSignal): Promise<void> {
    const { record, runtime } = this;
    if (this.state !== "running" || !record) return;
    const guest = (this.#guest ??= this.port.guest(record));
    await runtime.caller
      .read((call) => guest.flush?.(call), { signal, patienceSeconds: 0 })
      .catch(ignore);
  }

  /** Closes the guest's channel, which must not outlast a suspension or the client. */
  letGo(): void {
    this.#guest?.close?.();
    this.#guest = undefined;
  }

  refuse(request: Request): BeachsideError {
    const cannot = `Cannot ${VERBS[request] ?? request} sandbox ${this.id}`;
    const { state } = this;
    if (state === "deleted") return refusal("NOT_FOUND", `${cannot}: ${this.fate}.`);
    const needsCompute = request === "use" || request === "renew";
    const fix = this.allows("resume") && needsCompute ? ` ${Advice.resume}` : "";
    const message = `${cannot}: ${this.fate}.${fix}${this.because}`;
    return refusal(needsCompute ? "UNAVAILABLE" : "CONFLICT", message);
  }

  /** Where a lifetime ends in a pause, expiry looks the same as another client's `suspend()`. */
  get mayHaveExpiredPaused(): boolean {
    const isUnexplained = !this.record?.lease && !this.#wasSuspendedHere;
    return this.state === "paused" && this.runtime.declares.expiry === "paused" && isUnexplained;
  }

  /** The state in words, with the lifetime where that may be the cause. */
  get fate(): string {
    const { state, record } = this;
    if (state === "outcome-unknown")
      return `its state is unknown (the provider says "${record?.nativeState}")`;
    if (record?.lease && (state === "paused" || state === "archived"))
      return `it is ${state} (by a call, or after ${record.lease.idleSeconds} s without use)`;
    if (this.mayHaveExpiredPaused) return "it is paused (by a call, or because it expired)";
    const expiresAt = record?.expiresAt;
    const { expiry } = this.runtime.declares;
    const mayHaveExpired = expiry && (state === expiry || state === LEADS_TO[expiry]);
    const byCall = state.startsWith("delet") ? "it was destroyed" : undefined;
    if (!mayHaveExpired || !expiresAt) return `it is ${state}${byCall ? ` (${byCall})` : ""}`;
    const hasExpired = Date.parse(expiresAt) <= Date.now();
    const cause = hasExpired
      ? "it expired"
      : `${byCall ? `${byCall}, or` : "by a call, or because"} it expired`;
    return `it is ${state} (${cause}; its lifetime ran until ${expiresAt})`;
  }

  protected fetch(call: Call): Promise<SandboxRecord | null> {
    return this.identified ? this.port.get(this.id, call) : this.port.find(this.id, call);
  }

  protected stateOf(record: SandboxRecord): SandboxState {
    const state = sandboxStateOf(this.runtime, record);
    return state === "creating" ? this.#startingAs : state;
  }

  protected override remember(record: SandboxRecord): void {
    if (!this.identified || this.isOver)
      this.runtime.actors.obtain(`sandbox:${record.id}`, () => this);
    super.remember(record);
    this.askedLabels = undefined;
  }

  protected override changed(event: TransitionEvent): void {
    super.changed(event);
    if (event.to === "restoring") this.#startingAs = "restoring";
    if (["running", "paused", "archived"].includes(event.to)) this.#startingAs = "resuming";
    if (event.event === "suspend" || event.to === "running")
      this.#wasSuspendedHere = event.event === "suspend";
    if (event.event === "resume" || event.event === "repair") this.lease.restarting();
    this.letGo();
    this.keepAlive?.follow(event);
  }

  #guarded<Options extends CallOptions>(options: Options): Options {
    return { ...options, secrets: [...this.secrets, ...(options.secrets ?? [])] };
  }

  /** A guest's refusal may only mean that the sandbox is stopped or gone, which a read will show. */
  async #doubt(error: unknown, signal: AbortSignal | undefined): Promise<never> {
    if (
      !isUnexplainedRefusal(error) ||
      !SUSPECT.includes(error.code) ||
      error instanceof UnansweredError
    )
      throw error;
    // No budget for retries: the call has already used its own, or will be sent again.
    const read = (reading: AbortSignal): Promise<unknown> => {
      this.runtime.caller.shareBudget(reading, new Deadline(0));
      return this.refresh(reading);
    };
    const wasRead =
      this.allows("use") && (await this.runtime.caller.scoped(signal, read).catch(ignore));
    if (!this.allows("use")) throw this.refuse("use");
    if (!wasRead || error.code !== "UNAUTHENTICATED") throw error;
    // The same key has just read the sandbox, so the key is not at fault.
    const message = `Sandbox ${this.id} is running, but turned the call away. ${error.message}`;
    throw refusal("UNAVAILABLE", message);
  }
}
