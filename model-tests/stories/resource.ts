// Stories of one sandbox, snapshot, volume or image.
import {
  type ActorInspectorEvent,
  type BeachsideClient,
  type ReadonlyActor,
  Image,
  type PreparedImage,
  type SandboxHandle,
  type SnapshotHandle,
  type VolumeHandle,
} from "beachside";
import { type Entry, FakeProvider, type Mutation } from "../fake/provider.js";
import { Judge } from "./judge.js";
import * as rules from "./rules.js";
import { BUDGETS, connect, quiesce, type Story, timePasses } from "./story.js";

type Kind = "sandbox" | "snapshot" | "volume" | "image";
type Client = BeachsideClient;
/** Each kind's script uses only the calls of its own handle. */
type Handle = Omit<SandboxHandle, "reference"> &
  Pick<SnapshotHandle, "restore" | "delete"> &
  Pick<VolumeHandle, "at"> &
  PreparedImage;

interface Script {
  birth(request: string, client: Client, helper: () => never): Promise<unknown>;
  requests: Record<string, (handle: Handle, client: Client) => Promise<unknown>>;
}

const erase = (handle: Handle) => handle.delete();
const SCRIPTS: Record<Kind, Script> = {
  sandbox: {
    birth: async (request, client, snapshot) =>
      request === "create"
        ? client.sandboxes.create()
        : (await client.snapshots.get(snapshot())).restore(),
    requests: {
      use: (box) => box.exec(["true"]),
      renew: (box) => box.renew(),
      suspend: (box) => box.suspend(),
      resume: (box) => box.resume(),
      capture: (box) => box.snapshot(),
      destroy: (box) => box.destroy(),
    },
  },
  snapshot: {
    birth: async (_, client, source) => (await client.sandboxes.get(source())).snapshot(),
    requests: { use: (snapshot) => snapshot.restore(), delete: erase },
  },
  volume: {
    birth: (_, client) => client.volumes.create(),
    requests: {
      use: (volume, client) => client.sandboxes.create({ mounts: [volume.at("/data")] }),
      delete: erase,
    },
  },
  image: {
    birth: (_, client) => client.images.build({ source: Image.oci("debian:12") }),
    requests: {
      use: (image, client) => client.sandboxes.create({ environment: Image.prepared(image) }),
      delete: erase,
    },
  },
};

class Telling {
  readonly provider = new FakeProvider();
  readonly judge: Judge;
  client!: Client;
  entry: Entry | undefined;
  handle: Handle | undefined;
  /** The newest lifecycle request, until it is answered or takes effect. */
  #held: Mutation | undefined;
  #lost: Mutation | undefined;
  /** What "coming up" means for a sandbox with this past. */
  #comingUp = "creating";
  readonly #actors = new Set<ReadonlyActor>();
  #shownId: string | undefined;
  #delaysNextRead = false;
  readonly #delayed: (() => void)[] = [];

  constructor(
    readonly kind: Kind,
    readonly table: Record<string, rules.Rule>,
  ) {
    this.judge = new Judge(table);
    this.provider.onMutation = (mutation) => this.#receive(mutation);
    this.provider.onStrayCommand = () => this.judge.requireLegal("use");
    this.provider.onTell = (about, entry) =>
      about === kind && entry ? this.#tell(entry) : undefined;
  }

  async open() {
    this.client = await connect(this.provider, {
      ...BUDGETS,
      inspect: ({ actorRef }: ActorInspectorEvent) => this.#actors.add(actorRef),
    });
    this.client.on("transition", (event) => {
      if (event.kind !== this.kind) return;
      if (event.to === "restoring") this.#comingUp = "restoring";
      if (["running", "paused", "archived"].includes(event.to)) this.#comingUp = "resuming";
      this.#shownId = event.id;
      this.judge.announced(event);
    });
  }

  async step(event: string) {
    const [, verb, state] = /^([^.]+)\.?(.*)$/.exec(event)!;
    this.judge.beginStep(event);
    if (verb === "seen" || verb === "unseen") this.#become(state!, verb === "seen");
    else if (verb === "refused" || verb === "lost") this.#fail(verb);
    else if (verb === "slow-read") this.#readSlowly();
    else if (verb === "late-answer") this.#delayed.shift()?.();
    else if (verb === "accepted") this.#accept();
    else if (verb === "not-found") this.#vanish();
    else if (verb === "timeout") await timePasses(BUDGETS);
    else await this.#request(verb === "repair" ? "resume" : event);
    await quiesce();
    this.judge.endStep(false, this.#step);
    if (verb === "unseen" || verb === "slow-read") return;
    const fresh = await this.#inspect();
    this.judge.endStep(fresh, this.#step);
  }

  /** The network heals, and the provider answers all that it is asked from here on. */
  async finish() {
    for (
      let round = 0;
      this.judge.open.length > 0 && round <= this.judge.calls.length;
      round += 1
    ) {
      if (this.#held) await this.step("refused");
      else await this.step("timeout");
    }
    this.judge.require(this.judge.open.length === 0, "Every promise settles.");
    await this.client.close();
    this.judge.verdict();
  }

  async #request(request: string) {
    const { judge, kind, provider, client, handle } = this;
    const script = SCRIPTS[kind];
    if (rules.BIRTHS.includes(request)) {
      if (this.entry || judge.calls.length > 0) return;
      const helper = () =>
        provider.reference(
          kind === "sandbox"
            ? provider.add("snapshot", "ready")
            : provider.add("sandbox", "running"),
        );
      const { sent } = await this.#call(request, script.birth(request, client, helper));
      return judge.require(sent, `A ${request} reaches the provider.`);
    }
    if (!handle) return;
    const isIdle = judge.open.length === 0 && judge.shown === this.#truth;
    const isPresumed =
      isIdle && kind === "sandbox" && judge.shown === "deleted" && !judge.isSurelyGone;
    const received = provider.received.length;
    const call = await this.#call(request, script.requests[request]!(handle, client));
    if (isPresumed && request === "destroy")
      judge.require(provider.received.length > received, "What only seems gone is destroyed.");
    if (isIdle && this.table[request]!.from.includes(this.#truth!))
      judge.require(call.sent, `A legal ${request} reaches the provider.`);
    else if (isIdle && ![...rules.PASSING, "deleting"].includes(this.#truth!))
      judge.require(call.settled, `An illegal ${request} is answered at once.`);
  }

  async #call(request: string, promise: Promise<unknown>) {
    const call = this.judge.called(request, promise);
    await quiesce();
    return call;
  }

  #receive(mutation: Mutation) {
    const { kind, request } = mutation;
    const isUse = this.kind !== "sandbox" && kind === "sandbox";
    const name = isUse ? "use" : kind === this.kind ? request : "capture";
    if (this.judge.isRepeat(name)) return mutation.lose();
    if (
      this.judge.shown === "deleted" &&
      this.#truth === "deleted" &&
      kind === "sandbox" &&
      !isUse
    ) {
      this.judge.arrivedForGone(name);
      return mutation.refuse(false, "NOT_FOUND");
    }
    this.judge.arrived(name, this.#truth);
    if (this.table[name]!.busy) return void (this.#held = mutation);
    mutation.apply();
    mutation.accept();
  }

  #tell(entry: Entry): Promise<void> | void {
    this.judge.told(this.#nameOf(entry));
    if (!this.#delaysNextRead) return;
    this.#delaysNextRead = false;
    return new Promise((deliver) => this.#delayed.push(deliver));
  }

  #nameOf({ nativeState }: Entry) {
    if (nativeState === "gibberish") return rules.UNKNOWN;
    return nativeState === "creating" ? this.#comingUp : nativeState;
  }

  /** The innermost state of the actor that was announced last. */
  get #step() {
    const shown = [...this.#actors].filter(
      (actor) =>
        (actor as { logic?: { id: string } }).logic?.id === this.kind &&
        [this.#shownId, this.entry?.id].includes(actor.id),
    );
    const values = shown.map((actor) => actor.getSnapshot().value as string | object);
    const value = this.judge.shown && values.findLast((one) => one !== "new");
    return typeof value === "object" ? (Object.values(value)[0] as string) : value;
  }

  get #truth() {
    return this.entry && this.#nameOf(this.entry);
  }

  /** The provider comes to be in this state, and first takes in a request that was on its way. */
  #become(state: string, answers: boolean) {
    // A sandbox that comes back was never gone: its provider said "not found" by mistake.
    const wasDeleted = this.entry?.nativeState === "deleted" && this.kind !== "sandbox";
    const arriving = answers ? (this.#held ?? this.#lost) : undefined;
    const applied = arriving?.apply();
    if (applied?.kind === this.kind) this.entry = applied;
    if (this.judge.calls.length === 0) this.entry ??= this.provider.add(this.kind, state);
    const native = state === rules.UNKNOWN ? "gibberish" : state;
    if (this.entry) this.entry.nativeState = wasDeleted ? "deleted" : native;
    if (!arriving) return;
    this.judge.tookEffect();
    if (this.#held) this.judge.answered("accepted");
    this.#held?.accept();
    this.#held = this.#lost = undefined;
  }

  #accept() {
    const request = this.judge.open.find(({ sent }) => sent?.fate === "held")?.request;
    if (request) this.#become(this.table[request]!.busy!, true);
  }

  /** The provider answers a removal with "not found", and reads agree. */
  #vanish() {
    if (!this.#held || !/destroy|delete/.test(this.#held.request)) return;
    this.entry!.nativeState = "deleted";
    this.#held.refuse(false, "NOT_FOUND");
    this.#held = undefined;
  }

  #fail(fate: "refused" | "lost") {
    if (!this.#held) return;
    this.judge.answered(fate);
    this.#lost = fate === "lost" ? this.#held : undefined;
    if (fate === "lost") this.#held.lose();
    else this.#held.refuse();
    this.#held = undefined;
  }

  /** A read that the provider answers now, and whose answer arrives at `late-answer`. */
  #readSlowly() {
    if (!this.handle || this.judge.open.length > 0 || this.judge.shown !== this.#truth) return;
    this.#delaysNextRead = true;
    this.handle.inspect().catch(() => {});
  }

  /** Reads through the API, as far as a caller could know of the resource by now. */
  async #inspect(): Promise<boolean> {
    const { client, entry, judge, kind, provider } = this;
    const isBeingMade = judge.open.some(({ request }) => rules.BIRTHS.includes(request));
    if (!entry || isBeingMade) return false;
    const manager = kind === "sandbox" ? client.sandboxes : client[`${kind}s`];
    // A client that never heard back cannot tell that this sandbox is the one it restored.
    if (judge.said === undefined) this.#comingUp = "creating";
    const wasIdle = judge.open.length === 0;
    let read = false;
    const reading: Promise<unknown> = this.handle
      ? this.handle.inspect()
      : manager.get(provider.reference(entry)).then((handle) => (this.handle = handle as never));
    reading.then(
      () => (read = true),
      () => {},
    );
    await quiesce();
    return read && wasIdle;
  }
}

export function resourceStory(kind: Kind): Story {
  const table = kind === "sandbox" ? rules.SANDBOX_RULES : rules.STORED_RULES;
  const states = kind === "sandbox" ? rules.SANDBOX_STATES : rules.STORED_STATES;
  return {
    events: [
      ...Object.keys(table),
      ...(kind === "sandbox" ? ["repair"] : []),
      "accepted",
      "refused",
      "lost",
      "timeout",
      ...states.map((state) => `seen.${state}`),
    ],
    cases: [
      kind === "sandbox"
        ? ["seen.running", "destroy", "not-found", "destroy"]
        : ["seen.ready", "delete", "not-found"],
    ],
    noise: [
      "not-found",
      "slow-read",
      "slow-read",
      "late-answer",
      "late-answer",
      ...states.map((state) => `unseen.${state}`),
    ],
    async play(events) {
      const telling = new Telling(kind, table);
      await telling.open();
      try {
        for (const event of events) await telling.step(event);
        await telling.finish();
      } finally {
        await telling.client.close();
      }
      return telling.judge.lines;
    },
  };
}
