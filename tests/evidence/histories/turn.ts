// One step of a history: its calls, the trouble that one of them meets, and what each must then say.
import type { BeachsideError, SandboxHandle, SandboxReference } from "beachside";
import type { SimulatorAction, SimulatorRequest } from "beachside/simulators";
import type { Call } from "../invariants.js";
import { causeOf } from "./doubts.js";
import type { Permit } from "./permits.js";
import type { CallStep, Mishap } from "./steps.js";
import { secondsSinceStall } from "./weather.js";
import type { Mark, Seat, World } from "./world.js";

/** A kind of step. It makes no call if there is nothing yet to make it on. */
export interface Move {
  readonly weight: number;
  /** The requests that a fault aimed at its mutation strikes. */
  readonly sends: readonly SimulatorAction[];
  /** How many calls it makes, if more than one. */
  readonly calls?: number;
  /** Some provider has no duplicate check for it. */
  readonly isSentOnce?: boolean;
  take(turn: Turn): Promise<unknown>;
}

export interface Intent {
  readonly permits?: Permit[];
  /** The name of a mark in the world that this call makes. */
  readonly mark?: string;
  /** It only prepares the step, and is spared its trouble. */
  readonly isAside?: boolean;
}

/** A volume or snapshot is in use, or one that a create needs has been deleted since it was sent. */
const REFUSED_FOR_GOOD =
  /is (in use|mounted|attached)|sandboxes using it|No such snapshot|(snapshot|volume|disk).*(not found|state: delet)/i;

/** The provider itself turned it down, with an HTTP or a gRPC status. */
function isRefusedChange({ action, status = 0, fault }: SimulatorRequest) {
  const isSuccess = status === 0 || (status >= 200 && status < 300);
  return !isSuccess && fault !== "refuse" && action !== "read" && action !== "list";
}

type Make<Result> = (options: { signal: AbortSignal | undefined }) => Promise<Result>;

export function errorOf({ ending }: Call) {
  return ending && "error" in ending ? (ending.error as BeachsideError) : undefined;
}

export class Turn {
  readonly seat: Seat;
  /** What the latest call threw. */
  error: BeachsideError | undefined;
  #made = 0;

  constructor(
    readonly world: World,
    readonly step: CallStep,
    readonly move: Move,
    /** Unique in its history. */
    readonly name: string,
  ) {
    this.seat = world.seats[step.client]!;
  }

  /** Makes one call. Gives undefined if it failed, and true for one that resolves with nothing. */
  async call<Result>(kind: string, about: string, make: Make<Result>, intent: Intent = {}) {
    const { world, step } = this;
    const { simulator, transcript, counts } = world;
    const isStruck = !intent.isAside && this.#made++ === (step.pick >> 2) % (this.move.calls ?? 1);
    const heal = isStruck ? this.#injectTrouble() : undefined;
    const abortMs = isStruck ? step.abortAfterMs : undefined;
    const signal = abortMs === undefined ? undefined : AbortSignal.timeout(abortMs);
    const before = {
      effects: simulator.effects.length,
      upsets: world.upsets.length,
      request: simulator.requests.at(-1)?.sequence ?? -1,
    };

    const name = `${kind} ${about} (${this.name}, client ${step.client})`;
    const ended = transcript.record(name, () => make({ signal }));
    const call = transcript.calls.at(-1)!;
    world.permits.grant(call, intent.permits ?? []);
    if (intent.mark) world.marks.get(intent.mark)!.calls.push(call);
    counts.add("calls", kind);
    const startedAt = performance.now();
    const ending = await ended;
    counts.add("milliseconds waited", kind, Math.round(performance.now() - startedAt));
    heal?.();
    if (intent.permits?.some(({ action }) => action === "create")) world.noteOwners();

    const error = (this.error = errorOf(call));
    counts.add("outcomes", error ? `${error.code}, effect ${error.effect}` : "resolved");
    if ("value" in ending) {
      counts.add("resolved", kind);
      return (ending.value ?? true) as Result extends void ? true : Result;
    }
    if (error?.reference) world.doubts.push(error.reference);
    if (error?.code === "WAIT_ABORTED" && !signal?.aborted)
      world.violations.push(`${name} was ended by another call's signal`);
    if (error?.code === "OUTCOME_UNKNOWN") this.#explain(name, error, before);
    return undefined;
  }

  /** This client's handle on a sandbox. */
  async open(reference: SandboxReference): Promise<SandboxHandle | undefined> {
    const { client, boxes } = this.seat;
    const { id } = reference;
    const get = () => client.sandboxes.get(reference);
    const box = boxes.get(id) ?? (await this.call("get", id, get, { isAside: true }));
    if (box) boxes.set(id, box);
    return box;
  }

  /** Names a mark for calls to make. Calls that share a name may make it once between them. */
  mark(name: string, mark: Omit<Mark, "calls">) {
    if (!this.world.marks.has(name)) this.world.marks.set(name, { ...mark, calls: [] });
    return name;
  }

  expect(isTrue: boolean, otherwise: string) {
    if (!isTrue)
      this.world.violations.push(`${this.step.call} ${this.name} resolved, but ${otherwise}`);
  }

  #explain(
    name: string,
    { reference, message }: BeachsideError,
    before: { effects: number; upsets: number; request: number },
  ) {
    const { world } = this;
    const { simulator } = world;
    const id = reference?.token.sandbox;
    const changes = simulator.effects
      .slice(before.effects)
      .filter((effect) => effect.id === id && effect.action !== "renew");
    const ownChanges = Number(
      ["suspend", "resume", "capture"].includes(reference?.operation ?? ""),
    );
    const wasAnyRefused = simulator.requests.some(
      (request) => request.sequence > before.request && isRefusedChange(request),
    );
    const cause = causeOf({
      cloud: world.cloud,
      reference,
      isRecovery: this.step.call === "recover",
      isImpatient: this.seat.isImpatient,
      calmSeconds: world.weather.calmSeconds,
      secondsSinceStall: secondsSinceStall(),
      phase: id === undefined ? undefined : world.phaseOf(id),
      wasUpset: changes.length > ownChanges || world.upsets.includes(String(id), before.upsets),
      wasRepeatRefused: wasAnyRefused && REFUSED_FOR_GOOD.test(message),
      isMade: JSON.stringify(simulator.resources()).includes(reference?.submission ?? "?"),
    });
    world.counts.add("outcome unknown", cause ?? "NO EXCUSE");
    const calm = `${world.weather.calmSeconds.toFixed(1)} s`;
    if (!cause) world.violations.push(`${name} was left unknown, ${calm} after the network healed`);
  }

  /** Gives what removes it, so that no fault lingers for a later call. */
  #injectTrouble() {
    const { simulator, relay, weather, counts } = this.world;
    const { cloud, history } = this.world;
    const isInGuest = this.move.sends.includes("exec");
    // Trouble in a guest call costs a new channel, so these, which are many, meet a third as much.
    if (!this.step.trouble || (isInGuest && cloud !== "boat" && this.step.pick % 3 > 0))
      return undefined;
    const { on, times } = this.step.trouble;
    const isOnChannel = cloud !== "boat" && !history.offChannel;
    const direction = this.step.pick % 2 ? "request" : "reply";
    const drawn = this.step.trouble.fault;
    if (isOnChannel && !isInGuest && drawn.kind === "end-early") return undefined;
    const fault: Mishap = isInGuest && isOnChannel ? { kind: "lose", direction } : drawn;
    const label = "status" in fault ? `refuse ${fault.status}` : fault.kind;
    const strike = () => {
      weather.badFor("ms" in fault ? fault.ms : 0);
      counts.add("faults struck", label);
      return true;
    };
    if (fault.kind === "lose") return relay.lose(fault.direction, strike);

    const is404 = label === "refuse 404";
    if (is404 && weather.hasSaid404) return undefined;
    weather.hasSaid404 ||= is404;
    const reads: SimulatorAction[] = ["read", "list"];
    const action = { mutation: this.move.sends, reads, anything: undefined }[on];
    // A refusal repeats the key that its request carried.
    const said = fault.kind === "refuse" && { message: `Not with ${simulator.apiKey}` };
    const isSlow = fault.kind === "hang" || ("ms" in fault && fault.ms > 1000);
    const isSingle = is404 || isSlow || ("as" in fault && fault.as === "oversized");
    return simulator.inject({
      ...fault,
      ...said,
      action,
      times: isSingle ? 1 : times,
      when: strike,
    });
  }
}
