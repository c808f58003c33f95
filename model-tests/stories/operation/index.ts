// Stories of one mutation. The first event that names a subject makes its call.
import { setImmediate } from "node:timers/promises";
import {
  type ActorInspectorEvent,
  Beachside,
  type BeachsideClient,
  type BeachsideError,
  type ReadonlyActor,
  type RecoveryReference,
  type SandboxHandle,
} from "beachside";
import { refused } from "beachside/adapter";
import { FakeProvider } from "../../fake/provider.js";
import { ending, quiesce, Record, type Story, Violation } from "../story.js";
import {
  after,
  begin,
  EVENTS,
  type Facts,
  historiesOf,
  isRead,
  type Outcome,
  stepOf,
} from "./expected.js";
import { FarSide, type Subject, SUBJECTS } from "./subjects.js";

/** Only the `timeout` event uses it up, and only `retry` outlasts a refusal. */
const BUDGET_SECONDS = 80_000;
const RETRY_AFTER_SECONDS = 500;

interface Gate {
  pass(): void;
  fail(error: Error): void;
}

/** With a broken chart, a call that only sets the story up might never end. */
async function promptly<Result>(call: Promise<Result>): Promise<Result> {
  const stalls = setImmediate().then(() => new Violation("The story's set-up stalls."));
  const first = await Promise.race([call, stalls]);
  if (first instanceof Violation) throw first;
  return first;
}

class Telling extends Record {
  readonly #provider = new FakeProvider();
  readonly #far: FarSide;
  readonly #saved: RecoveryReference[] = [];
  client!: BeachsideClient;
  #facts!: Facts;
  #call!: (signal: AbortSignal) => Promise<unknown>;
  /** The operation under test, which is the newest. Holding it also keeps it for `recover()`. */
  #actor: ReadonlyActor | undefined;
  /** Set once another process has taken over. */
  #handle: Awaited<ReturnType<BeachsideClient["recover"]>> | undefined;
  #shown: string[] = [];
  #caller = new AbortController();
  #waits = false;
  #lastEnding: BeachsideError | undefined;
  /** Holds up the call ahead in line, the read that checks the call, or `onReference`. */
  #gate: Gate | undefined;
  /** What happens in the instant after the chart has taken one of these events. */
  #after: { [event: string]: () => void } = {};

  constructor(readonly subject: Subject) {
    super();
    this.#far = new FarSide(this.#provider, this.#provider.add("sandbox", "running"), subject);
    this.#provider.guestOf = () => this.#far.guest;
    this.#provider.onTell = () => {
      this.#far.reads += 1;
      return subject.queues && this.#step === "checking" ? this.#hold() : undefined;
    };
  }

  async open() {
    await this.#connect();
    const box = await this.client.sandboxes.get(this.#provider.reference(this.#far.box));
    this.#call = await promptly(this.subject.open(box));
    if (this.subject.queues) await this.#standInLine(box);
    this.#await(this.#call(this.#caller.signal));
    await this.#judge(begin(this.subject), 0);
  }

  async step(event: string) {
    const outcome = after(this.#facts, this.subject, event);
    if (!outcome) return;
    this.note(`> ${event}`);
    const { reads } = this.#far;
    await this.#act(event, outcome);
    await this.#judge(outcome, reads);
  }

  async #connect() {
    const { kind } = this.subject;
    this.client = await Beachside.connect(this.#provider.adapter(), {
      waitSeconds: BUDGET_SECONDS,
      reconcileSeconds: BUDGET_SECONDS,
      retryRefusals: true,
      onReference: async (reference) => {
        if (reference.operation !== kind) return undefined;
        this.#saved.push(reference);
        // By now the inspector has heard of an operation that has only just been made.
        await Promise.resolve();
        return reference.sent && this.#step === "saving" ? this.#hold() : undefined;
      },
      inspect: ({ type, actorRef, event }: ActorInspectorEvent) => {
        const isOperation = (actorRef as { logic?: { id: string } }).logic?.id === "operation";
        if (type === "@xstate.actor" && isOperation) this.#actor = actorRef;
        if (type === "@xstate.snapshot") this.#after[event!.type]?.();
      },
    });
    this.client.on("transition", ({ operation, to }) => operation === kind && this.#shown.push(to));
  }

  /** A destroy that its own `beforeSubmit` holds up, and then calls off. */
  async #standInLine({ reference }: SandboxHandle) {
    const attempt = await promptly(
      this.client.operations.prepare("destroy", { sandbox: reference }),
    );
    attempt.submit("ahead", { beforeSubmit: () => this.#hold().then(() => false) }).catch(() => {});
    await quiesce();
  }

  #hold() {
    return new Promise<void>((pass, fail) => (this.#gate = { pass, fail }));
  }

  get #step() {
    const value = this.#actor?.getSnapshot().value;
    return typeof value === "object" ? Object.values(value)[0] : value;
  }

  async #act(event: string, { facts }: Outcome) {
    const far = this.#far;
    const { stage, phase } = this.#facts;
    const recovered = async () => this.#handle ?? this.client.recover(this.#saved.at(-1));
    const show = (trace: "pending" | "done" | "failed") =>
      far.show(trace, stage, this.#saved.at(-1)!.submission);
    this.#after = {};
    if (event === "abort-when-checked") this.#after.checked = () => this.#caller.abort();
    if (event === "continue-overtaken") this.#after.continue = () => show("done");
    if (["turn", "checked", "saved", "abort-when-checked"].includes(event)) this.#gate?.pass();
    else if (event === "illegal" || event === "unsaved")
      this.#gate?.fail(refused("FORBIDDEN", "No."));
    else if (event === "refused")
      far.answer()?.refuse(true, "CAPACITY", phase === "sending" ? RETRY_AFTER_SECONDS : undefined);
    else if (event === "rejected") far.answer()?.refuse(false, "UNAUTHENTICATED");
    else if (event === "lost") far.answer()?.lose();
    else if (event === "barred") far.bar();
    else if (event === "pending" || event === "done" || event === "failed") show(event);
    else if (event === "retry") await quiesce(RETRY_AFTER_SECONDS * 1000);
    else if (event === "timeout") await quiesce(BUDGET_SECONDS * 1000);
    else if (event === "abort") this.#caller.abort();
    else if (event === "crash") await this.#crash(facts.phase === "unsent");
    else if (event === "wait" || event === "call-again") {
      const { signal } = (this.#caller = new AbortController());
      this.#await(event === "wait" ? (await recovered()).wait({ signal }) : this.#call(signal));
    } else (await recovered()).continue({ signal: this.#caller.signal }).catch(() => {});
    if (facts.phase === "lost") far.answer();
  }

  /** Another process picks up from the last reference that was stored. */
  async #crash(isUnsent: boolean) {
    const reference = this.#saved.findLast(({ sent }) => sent !== isUnsent);
    await this.client.close();
    await quiesce();
    this.#shown = [];
    this.#far.answer();
    await this.#connect();
    this.#handle = await this.client.recover(reference);
  }

  #await(promise: Promise<unknown>) {
    const settled = (error?: BeachsideError) => {
      [this.#waits, this.#lastEnding] = [false, error];
      this.note(ending(error));
    };
    this.#waits = true;
    promise.then(() => settled(), settled);
  }

  async #judge({ facts, shown, gets }: Outcome, readsBefore: number) {
    await quiesce();
    const { subject } = this;
    const far = this.#far;
    const [before, step] = [this.#facts, stepOf(facts, subject)];
    this.note(`shows ${this.#shown.join()}, at ${this.#step}; provider gets ${far.gets.join()}`);
    this.require(this.#shown.join() === shown.join(), `It shows ${shown.join() || "no change"}.`);
    this.require(this.#step === step, `It is at ${step}.`);
    this.require(far.gets.join() === gets.join(), `The provider gets ${gets.join() || "nothing"}.`);
    this.require(this.#waits === facts.waits, "The promise settles at the end, and not before.");
    this.require(
      !isRead(facts, subject) || far.reads > readsBefore,
      "It reads while it is wanted.",
    );
    if (before?.waits && !facts.waits) this.#judgeEnding(before, facts);
    [this.#facts, this.#shown, far.gets] = [facts, [], []];
    this.verdict();
  }

  #judgeEnding(before: Facts, { phase, stage, trace }: Facts) {
    const error = this.#lastEnding;
    this.require(!error === (phase === "succeeded"), "The promise matches the provider's answer.");
    if (!error || error.code === "CLIENT_CLOSED") return;
    const isProven =
      phase === "withdrawn" || (phase === "failed" && stage === 0 && trace === "none");
    const isRecorded = this.subject.inGuest && trace === "failed" && phase === "failed";
    const isHarmless = Boolean(isProven || isRecorded);
    this.require(
      isHarmless === (error.effect === "none"),
      `After ${before.phase}, effect "none" needs proof, and no more.`,
    );
    this.require(
      isHarmless || error.reference,
      "An error that may have had an effect can be recovered.",
    );
  }
}

export const operationStory: Story = {
  events: [],
  noise: [...Object.keys(SUBJECTS), ...EVENTS],
  cases: Object.entries(SUBJECTS).flatMap(([name, subject]) =>
    historiesOf(subject).map((events) => [name, ...events]),
  ),
  async play(events) {
    const subject = SUBJECTS[events.find((event) => event in SUBJECTS) ?? "suspend"]!;
    const telling = new Telling(subject);
    try {
      await telling.open();
      for (const event of events) await telling.step(event);
    } finally {
      await telling.client.close();
    }
    return [...telling.lines];
  },
};
