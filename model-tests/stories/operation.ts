// Stories of one mutation, which here begins by asking the provider to suspend a sandbox.
import type { BeachsideClient, BeachsideError, RecoveryReference } from "beachside";
import { FakeProvider, type Mutation } from "../fake/provider.js";
import { UNKNOWN } from "./rules.js";
import {
  AMPLE_BUDGETS,
  connect,
  ending,
  quiesce,
  Record,
  type Story,
  timePasses,
} from "./story.js";

/** What the provider must come to say for a read to be this evidence. */
const SHOWS: { [event: string]: string } = {
  pending: "suspending",
  advanced: "archived",
  succeeded: "archived",
  failed: "failed",
};

interface Variant {
  /** A capture, whose first stage stops its source, rather than a plain suspend. */
  readonly staged: boolean;
  /** The operation comes from a saved reference, so this client may only read. */
  readonly recovered: boolean;
}

class Telling extends Record {
  readonly provider = new FakeProvider();
  readonly entry = this.provider.add("sandbox", "running");
  readonly variant: Variant;
  client!: BeachsideClient;
  #shown: string[] = [];
  /** What a caller has grounds to believe, and the states it may pass on the way there. */
  #expected: string | undefined;
  #via: string[] = [];
  #held: Mutation | undefined;
  /** Lets `onReference` return or throw, which is the last thing before a request goes. */
  #checkpoint: { pass(): void; fail(): void } | undefined;
  #mayBeSent = 0;
  #outcome: string | undefined;
  #handle: { wait(): Promise<unknown> } | undefined;
  #reads = 0;
  #movedOn = false;

  constructor(variant: Variant) {
    super();
    this.variant = variant;
    this.provider.capturesStopped = true;
    this.provider.onMutation = (mutation) => void (this.#held = mutation);
    this.provider.onTell = () => void (this.#reads += 1);
  }

  async open() {
    this.client = await connect(this.provider, {
      ...AMPLE_BUDGETS,
      retryRefusals: true,
      onReference: ({ sent }) =>
        sent && this.#expected === "prepared" && !this.variant.recovered
          ? new Promise<void>((pass, fail) => (this.#checkpoint = { pass, fail }))
          : undefined,
    });
    this.client.on("transition", ({ kind, to }) => {
      if (kind === "operation") this.note(`client shows ${this.#shown[this.#shown.push(to) - 1]}`);
    });
  }

  async step(event: string) {
    this.note(`> ${event}`);
    const [shownBefore, readsBefore] = [this.#shown.length, this.#reads];
    const isOver = this.#expected === "succeeded" || this.#expected === "failed";
    this.#via = [];
    if (!isOver && !this.#movedOn) await this.#act(event);
    await quiesce();
    if (this.#movedOn && !this.#via.includes("moved")) return;

    const expected = this.#expected;
    const detours = this.#shown.slice(shownBefore, -1).filter((to) => !this.#via.includes(to));
    this.require(this.#shown.at(-1) === expected, `It shows ${expected}.`);
    this.require(detours.length === 0, "It goes there directly.");
    this.require(this.provider.received.length === this.#mayBeSent, "It is sent once.");
    const hasEnded = expected === "succeeded" || expected === "failed";
    const promise = this.#outcome?.startsWith("resolves") ? "succeeded" : "failed";
    if (hasEnded) this.require(this.#outcome && promise === expected, "The promise matches.");
    else this.require(!this.#outcome, "The promise waits for the end.");
    if (event === "poll" && this.#waitsOnReads)
      this.require(this.#reads > readsBefore, "It reads while someone waits.");
    this.verdict();
  }

  get #waitsOnReads() {
    const state = this.#expected;
    return (
      state === "accepted" || state === UNKNOWN || (state === "prepared" && this.variant.recovered)
    );
  }

  async #act(event: string) {
    const state = this.#expected;
    const { recovered } = this.variant;
    if (state === undefined) {
      if (event === "prepare" || (event === "recover" && recovered)) await this.#begin(event);
    } else if (state === "prepared" && !recovered) {
      if (event === "submit") this.#leave("sending", () => this.#checkpoint?.pass());
      if (event === "submit") this.#mayBeSent += 1;
      if (event === "failed") this.#leave("failed", () => this.#checkpoint?.fail());
    } else if (event in SHOWS) this.#show(event);
    else if (event === "refused" && state === "sending")
      this.#leave("prepared", () => this.#held?.refuse(true));
    else if (event === "lost" && state === "sending")
      this.#leave(UNKNOWN, () => this.#held?.lose());
    else if (event === "lost" && state === "accepted") await this.#outlastBudget();
  }

  #leave(state: string, cause: () => void) {
    this.#expected = state;
    cause();
  }

  async #begin(event: string) {
    const { client, provider, entry } = this;
    const { staged, recovered } = this.variant;
    const box = await client.sandboxes.get(provider.reference(entry));
    this.#expected = event === "prepare" ? "prepared" : UNKNOWN;
    if (!recovered) return this.#await(staged ? box.snapshot() : box.suspend());
    const { version, provider: name, apiGeneration, scope } = box.reference;
    const reference: RecoveryReference = {
      version,
      provider: name,
      apiGeneration,
      scope,
      kind: "operation",
      ...(staged
        ? { operation: "capture", stage: "stop" }
        : { operation: "suspend", stage: "suspend" }),
      submission: "0123456789abcdef01234567",
      sent: event === "recover",
      token: { sandbox: entry.id, preserve: "filesystem", stop: true, restart: true },
    };
    this.#handle = await client.recover(reference);
    this.#await(this.#handle.wait());
  }

  #await(promise: Promise<unknown>) {
    const settled = (error?: BeachsideError) => this.note((this.#outcome = ending(error)));
    promise.then(() => settled(), settled);
  }

  #show(event: string) {
    const native = SHOWS[event]!;
    const stageEnds = native === "archived";
    this.#held?.apply();
    this.entry.nativeState = native;
    if (this.#expected === "sending") this.#held?.accept(true);
    this.#movedOn = stageEnds && this.variant.staged;
    this.#via = ["moved"];
    if (stageEnds) this.#expected = this.variant.staged ? "prepared" : "succeeded";
    else this.#expected = event === "pending" ? "accepted" : "failed";
  }

  /** The provider accepted it, and then never finishes. */
  async #outlastBudget() {
    await timePasses(AMPLE_BUDGETS);
    this.require(this.#outcome?.includes("OUTCOME_UNKNOWN"), "A wait has a finite budget.");
    this.#expected = UNKNOWN;
    this.#outcome = undefined;
    this.#movedOn = true;
    this.#via = ["moved"];
  }
}

export const operationStory: Story = {
  events: ["prepare", "recover", "submit", "poll", "refused", "lost", ...Object.keys(SHOWS)],
  async play(events) {
    const lines: string[] = [];
    for (const recovered of [false, true]) {
      const telling = new Telling({ recovered, staged: events.includes("advanced") });
      await telling.open();
      await using _client = telling.client;
      for (const event of events) await telling.step(event);
      lines.push(...telling.lines);
    }
    return lines;
  },
};
