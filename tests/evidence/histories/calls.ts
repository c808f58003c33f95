// Each kind of call: what it may change at the provider, and what its result must then say.
import { join } from "node:path";
import type { BeachsideError, SandboxHandle } from "beachside";
import type { SimulatorAction } from "beachside/simulators";
import type { Call } from "../invariants.js";
import type { Permit } from "./permits.js";
import type { CallKind, CallStep } from "./steps.js";
import { ENV_VALUE, LIFETIME_SECONDS, picked, type Seat, type World } from "./world.js";

const env = { DATABASE_PASSWORD: ENV_VALUE };
const lifecycle = { lifetimeSeconds: LIFETIME_SECONDS };

const MUTATIONS: Record<CallKind, SimulatorAction[]> = {
  create: ["create"],
  "keyed create": ["create"],
  getOrCreate: ["create", "resume"],
  exec: ["exec"],
  "keyed exec": ["exec"],
  write: ["exec", "upload"],
  suspend: ["suspend"],
  resume: ["resume"],
  renew: ["renew"],
  snapshot: ["capture"],
  restore: ["create"],
  "delete snapshot": ["snapshot.delete"],
  destroy: ["destroy"],
  inspect: ["read"],
  recover: ["read", "list"],
};

/** One step of a history. It makes no call if there is nothing yet to make it on. */
export class Turn {
  readonly #seat: Seat;

  constructor(
    readonly world: World,
    readonly step: CallStep,
    /** Unique in its history. */
    readonly name: string,
  ) {
    this.#seat = world.seats[step.client]!;
  }

  async take(): Promise<unknown> {
    const { world, step, name } = this;
    const { sandboxes, snapshots } = this.#seat.client;
    const key = `key-${step.pick % 2}`;
    switch (step.call) {
      case "create":
        return this.#create("create", name, (input, options) => sandboxes.create(input, options));
      case "keyed create":
        return this.#create(step.call, key, (input, options) =>
          sandboxes.create({ ...input, env }, { ...options, idempotencyKey: key }),
        );
      case "getOrCreate":
        return this.#create(step.call, `${key}-shared`, (input, options) =>
          sandboxes.getOrCreate(key, input, options),
        );
      case "restore": {
        const saved = picked(world.snapshots.values(), step.pick);
        const opening = saved && world.begin("get", saved.id, [], () => snapshots.get(saved));
        const snapshot = await opening?.result;
        return snapshot && this.#create(step.call, name, (...given) => snapshot.restore(...given));
      }
      case "delete snapshot":
        return this.#deleteSnapshot();
      case "recover":
        return this.#recover();
      default:
        return this.#useSandbox(step.call);
    }
  }

  async #useSandbox(kind: CallKind): Promise<unknown> {
    const { world, step, name } = this;
    const { client, boxes } = this.#seat;
    const saved = picked(world.sandboxes.values(), step.pick);
    if (!saved) return new Turn(world, { ...step, call: "getOrCreate" }, name).take();
    const { id } = saved;
    const box =
      boxes.get(id) ?? (await world.begin("get", id, [], () => client.sandboxes.get(saved)).result);
    if (!box) return;
    boxes.set(id, box);
    const may = (...actions: SimulatorAction[]) => actions.map((action) => ({ action, id }));
    switch (kind) {
      case "exec":
        return this.#exec(box, name, undefined);
      case "keyed exec":
        return this.#exec(box, `keyed-in-${id}`, "job");
      case "write": {
        const write = this.#call(id, [], (options) =>
          box.writeTextFile(join(world.outbox, name), name, options),
        );
        world.files.set(name, [write.call]);
        return write.result;
      }
      case "suspend":
      case "resume":
        return this.#call<unknown>(id, may(kind), (options) => box[kind](options)).result;
      case "renew":
        return this.#call(id, may(kind), (options) =>
          box.renew({ forSeconds: LIFETIME_SECONDS * (1 + step.pick) }, options),
        ).result;
      case "snapshot": {
        const permits: Permit[] = [
          ...may("suspend", "resume"),
          { action: "capture" },
          { action: "other", id, repeats: true },
        ];
        const taken = await this.#call(id, permits, (options) => box.snapshot({}, options)).result;
        return taken && world.snapshots.set(taken.snapshot.id, taken.snapshot.reference);
      }
      case "destroy": {
        const result = await this.#call(id, may(kind), (options) => box.destroy(options)).result;
        return result && this.#expect(["gone", "changing"].includes(world.phaseOf(id)), "it lives");
      }
      default:
        return this.#call(id, [], (options) => box.inspect(options)).result;
    }
  }

  async #create(
    kind: CallKind,
    owner: string,
    make: (input: object, options: object) => Promise<SandboxHandle>,
  ) {
    const { world } = this;
    const permits: Permit[] = [{ action: "create", owner, repeats: owner !== this.name }];
    if (kind === "getOrCreate") permits.push({ action: "resume", owner, repeats: true });
    const input = { labels: { owner }, lifecycle };
    const { call, result } = this.#call(owner, permits, (options) => make(input, options));
    const box = await result;
    const reference = box?.reference ?? errorOf(call)?.outcome?.sandbox;
    if (reference) world.sandboxes.set(reference.id, reference);
    if (!box) return;
    this.#seat.boxes.set(box.id, box);
    const actual = world.permits.owners.get(box.id) ?? owner;
    this.#expect(actual === owner, `it gave the sandbox of ${actual}`);
  }

  async #exec(box: SandboxHandle, line: string, idempotencyKey: string | undefined) {
    const { world } = this;
    const log = join(world.outbox, "lines");
    const command = ["sh", "-c", 'echo "$0" >> "$1"; printf %s "$0"', line, log];
    const { call, result } = this.#call(box.id, [], (options) =>
      box.exec({ command, env, deadlineSeconds: 20 }, { ...options, idempotencyKey }),
    );
    world.lines.set(line, [...(world.lines.get(line) ?? []), call]);
    const printed = (await result)?.stdoutText() ?? line;
    this.#expect(printed === line, `it printed "${printed}"`);
  }

  async #deleteSnapshot() {
    const { world, step } = this;
    const saved = picked(world.snapshots.values(), step.pick);
    if (!saved) return;
    const { id } = saved;
    const { call, result } = this.#call(id, [{ action: "snapshot.delete", id }], (options) =>
      this.#seat.client.snapshots.delete(saved, options),
    );
    await result;
    const remains = world.simulator.resources().snapshots.some((held) => held.id === id);
    if (!errorOf(call)) this.#expect(!remains, "it remains");
  }

  /** It has no permit: whatever it sends on the original's client is the original's to send. */
  async #recover() {
    const { world, step } = this;
    const errors = world.transcript.errors as BeachsideError[];
    const references = errors.flatMap(({ reference }) => reference ?? []);
    const reference = picked(references, step.pick);
    if (!reference) return;
    await this.#call(`${reference.operation} ${reference.submission}`, [], async (options) => {
      const operation = await this.#seat.client.recover(reference);
      return operation.wait(options);
    }).result;
  }

  #call<Result>(
    about: string,
    permits: Permit[],
    make: (options: { signal: AbortSignal | undefined }) => Promise<Result>,
  ) {
    const { call, client, abortAfterMs } = this.step;
    this.#injectTrouble();
    const signal = abortAfterMs === undefined ? undefined : AbortSignal.timeout(abortAfterMs);
    const described = `${about} (${this.name}, client ${client})`;
    const begun = this.world.begin(call, described, permits, () => make({ signal }));
    const result = begun.result.finally(() => {
      if (errorOf(begun.call)?.code === "WAIT_ABORTED" && !signal?.aborted)
        this.world.violations.push(`${begun.call.name} was ended by another call's signal`);
    });
    return { ...begun, result };
  }

  #injectTrouble() {
    const { simulator } = this.world;
    const { call, trouble } = this.step;
    if (!trouble) return;
    const { fault, on, times } = trouble;
    const reads: SimulatorAction[] = ["read", "list"];
    const action = { mutation: MUTATIONS[call], reads, anything: undefined }[on];
    // A refusal repeats the key that its request carried.
    const said = fault.kind === "refuse" && { message: `Not with ${simulator.apiKey}` };
    const isHeavy = fault.kind === "hang" || (fault.kind === "garble" && fault.as === "oversized");
    simulator.inject({ ...fault, ...said, action, times: isHeavy ? 1 : times });
  }

  #expect(isTrue: boolean, otherwise: string) {
    if (!isTrue)
      this.world.violations.push(`${this.step.call} ${this.name} resolved, but ${otherwise}`);
  }
}

export function errorOf({ ending }: Call) {
  return ending && "error" in ending ? (ending.error as BeachsideError) : undefined;
}
