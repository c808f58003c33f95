// Stories of one process. Its life is simple enough for the expected state to be spelt out.
import type { BeachsideError, ProcessHandle, SandboxHandle } from "beachside";
import { type Entry, FakeProvider, type Mutation } from "../fake/provider.js";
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

const NATIVE: { [state: string]: string } = {
  running: "running",
  exited: "exited",
  failed: "lost",
};
const ID = "0123456789abcdef01234567";

class Telling extends Record {
  readonly provider = new FakeProvider();
  box!: SandboxHandle;
  shown: string | undefined;
  #entry: Entry | undefined;
  #handle: ProcessHandle | undefined;
  #held: Mutation | undefined;
  #unanswered: Mutation | undefined;
  #openCalls = 0;
  #announced: string[] = [];

  // What a caller has grounds to believe.
  #end: string | undefined;
  #busy: "starting" | "terminating" | undefined;
  #terminatedFrom: string | undefined;
  #inDoubt = false;
  #connected = false;

  get #expected(): string | undefined {
    if (this.#end ?? this.#inDoubt) return this.#end ?? UNKNOWN;
    if (this.#busy ?? !this.#entry) return this.#busy;
    return this.#connected ? "running" : "disconnected";
  }

  constructor() {
    super();
    this.provider.onMutation = (mutation) => {
      this.note(`provider gets ${mutation.request}`);
      if (["start", "terminate"].includes(mutation.request) && !this.#end) this.#held = mutation;
      else mutation.accept();
    };
  }

  announced(state: string) {
    this.note(`client shows ${state}`);
    this.#announced.push((this.shown = state));
  }

  async step(event: string) {
    this.note(`> ${event}`);
    const before = this.shown;
    const received = this.provider.received.length;
    this.#announced = [];
    const sends = this.#act(event);
    await quiesce();
    const expected = this.#expected;
    this.require(this.shown === expected, `It shows ${expected}.`);
    // A doubt or a refusal ends in what was last known, before it learns who holds the process now.
    const undone = event === "refused" ? [this.#terminatedFrom] : [];
    const mayPass = before === UNKNOWN ? ["running", "disconnected"] : undone;
    const detours = this.#announced.slice(0, -1).filter((state, at) => state !== mayPass[at]);
    this.require(detours.length === 0, "It goes there directly.");
    const sent = this.provider.received.slice(received);
    this.require(sent.join() === (sends ? `process.${event}` : ""), "Only legal calls are sent.");
    this.verdict();
  }

  async finish() {
    await this.step("refused");
    for (let round = 0; round < 3 && this.#openCalls > 0; round += 1)
      await timePasses(AMPLE_BUDGETS);
    this.require(this.#openCalls === 0, "Every promise settles.");
    this.verdict();
  }

  /** Returns whether the provider should get a request for it. */
  #act(event: string): boolean {
    const handle = this.#handle;
    const state = this.#expected;
    if (event.startsWith("seen.")) this.#see(event.slice("seen.".length));
    else if (event === "refused" || event === "lost") this.#fail(event);
    else if (event === "start" && state === undefined) {
      this.#busy = "starting";
      this.#call(event, this.#hold(this.box.processes.start({ command: ["cat"], stdin: "pipe" })));
      return true;
    } else if (event === "reopen" && handle && !this.#connected) this.#reopen(handle.reference());
    else if (event === "disconnect" && handle) {
      this.#connected = false;
      this.#call(event, handle.disconnect());
    } else if (event === "control" && handle) {
      const isLegal = this.#connected && (state === "running" || state === "terminating");
      this.#call(event, handle.write("x"), isLegal);
      return isLegal;
    } else if (event === "terminate" && handle) {
      const isLegal = !this.#end && state !== "terminating";
      if (isLegal) {
        this.#inDoubt = false;
        this.#terminatedFrom = this.#expected;
        this.#busy = "terminating";
      }
      // One that has exited is asked all the same, for the children that it may have left.
      this.#call(event, handle.terminate());
      return isLegal || this.#end === "exited";
    }
    return false;
  }

  #see(state: string) {
    if (this.#end) return;
    const arriving = this.#held ?? this.#unanswered;
    this.#entry = arriving?.apply() ?? this.#entry ?? this.provider.add("process", "", { id: ID });
    this.#entry.nativeState = NATIVE[state]!;
    this.#held?.accept();
    this.#held = this.#unanswered = undefined;
    this.#inDoubt = false;
    if (state !== "running") this.#end = state;
    if (this.#busy === "starting") [this.#busy, this.#connected] = [undefined, true];
    else if (this.#handle) this.#call("status", this.#handle.status(), true);
    else this.#reopen({ ...this.box.reference, ...this.#identity });
  }

  get #identity() {
    return {
      kind: "process",
      id: this.#entry!.id,
      sandboxId: this.box.id,
      format: "text",
    } as const;
  }

  #fail(fate: "refused" | "lost") {
    const held = this.#held;
    if (!held) return;
    this.#held = undefined;
    if (fate === "lost") [this.#unanswered, this.#inDoubt] = [held, true];
    else if (this.#busy === "starting") this.#end = "failed";
    if (this.#busy === "terminating" || fate === "lost") this.#busy = undefined;
    if (fate === "lost") held.lose();
    else held.refuse();
  }

  #reopen(reference: ReturnType<ProcessHandle["reference"]>) {
    [this.#connected, this.#inDoubt] = [true, false];
    this.#call("reopen", this.#hold(this.box.processes.reopen(reference)), true);
  }

  async #hold(opening: Promise<ProcessHandle>) {
    this.#handle = await opening;
  }

  #call(name: string, promise: Promise<unknown>, shouldResolve?: boolean) {
    this.#openCalls += 1;
    const settled = (error?: BeachsideError) => {
      this.#openCalls -= 1;
      this.note(`${name} ${ending(error)}`);
      this.require((shouldResolve ?? !error) === !error, "The promise matches the answer.");
      const isOver = this.shown === "exited" || this.shown === "failed";
      this.require(name !== "terminate" || error || isOver, "terminate resolves only at the end.");
    };
    promise.then(() => settled(), settled);
  }
}

export const processStory: Story = {
  events: [
    "start",
    "control",
    "terminate",
    "disconnect",
    "reopen",
    "refused",
    "lost",
    ...Object.keys(NATIVE).map((state) => `seen.${state}`),
  ],
  async play(events) {
    const telling = new Telling();
    const { provider } = telling;
    await using client = await connect(provider, { ...AMPLE_BUDGETS, reconcileSeconds: 0 });
    telling.box = await client.sandboxes.get(
      provider.reference(provider.add("sandbox", "running")),
    );
    client.on("transition", ({ kind, to }) => kind === "process" && telling.announced(to));
    for (const event of events) await telling.step(event);
    await telling.finish();
    return telling.lines;
  },
};
