// One mutation of each class, and what its provider shows of it.
import type { SandboxHandle } from "beachside";
import { type Guest, refused, unconfirmed } from "beachside/adapter";
import type { Entry, FakeProvider, Mutation } from "../../fake/provider.js";
import type { Facts, Traits } from "./expected.js";

type Trace = Exclude<Facts["trace"], "none">;

export interface Subject extends Traits {
  readonly kind: string;
  /** Sets up what the call needs, and gives the call. */
  open(box: SandboxHandle): Promise<(signal: AbortSignal) => Promise<unknown>>;
  /** The sandbox's state for each stage's trace, where that is the evidence. */
  readonly shows?: readonly Record<Trace, string>[];
}

const STOPPING = { pending: "suspending", done: "archived", failed: "failed" };
const inGuest = { repeatable: true, inGuest: true };

export const SUBJECTS: Record<string, Subject> = {
  suspend: {
    kind: "suspend",
    replies: ["state"],
    queues: true,
    shows: [STOPPING],
    open: async (box) => (signal) => box.suspend({ signal }),
  },
  destroy: {
    kind: "destroy",
    replies: ["receipt"],
    repeatable: true,
    insists: true,
    shows: [{ pending: "deleting", done: "deleted", failed: "failed" }],
    open: async (box) => (signal) => box.destroy({ signal }),
  },
  snapshot: {
    kind: "capture",
    replies: ["state", "receipt", "state"],
    shows: [
      STOPPING,
      { pending: "capturing", done: "archived", failed: "failed" },
      { pending: "resuming", done: "running", failed: "failed" },
    ],
    open: async (box) => (signal) => box.snapshot({}, { signal }),
  },
  exec: {
    ...inGuest,
    kind: "exec",
    replies: ["state"],
    open: async (box) => (signal) =>
      box.exec({ command: ["true"], deadlineSeconds: 3600 }, { signal }),
  },
  "move-file": {
    ...inGuest,
    kind: "file",
    replies: ["end"],
    open: async (box) => (signal) => box.moveFile("a", "b", { signal }),
  },
  "signal-process": {
    ...inGuest,
    kind: "process.control",
    replies: ["end"],
    async open(box) {
      const process = await box.processes.start({ command: ["cat"] });
      return (signal) => process.signal("SIGTERM", { signal });
    },
  },
};

/** The provider's side of one operation, whose requests a story answers by hand. */
export class FarSide {
  /** The request or bar that is unanswered. */
  open: Pick<Mutation, "accept" | "refuse" | "lose"> | undefined;
  gets: string[] = [];
  reads = 0;
  #trace: Trace | undefined;
  #isBarred = false;

  constructor(
    readonly provider: FakeProvider,
    readonly box: Entry,
    readonly subject: Subject,
  ) {
    provider.capturesStopped = true;
    provider.onMutation = (mutation) => {
      this.gets.push("request");
      const accept = (showing?: boolean) => {
        const { nativeState } = box;
        if (showing) mutation.apply().nativeState = nativeState;
        mutation.accept(showing);
      };
      this.open = { ...mutation, accept };
    };
  }

  /** The stage comes to show this, and a request that is open gets its reply. */
  show(trace: Trace, stage: number, submission: string) {
    const { shows, replies } = this.subject;
    this.#trace = trace;
    if (shows) this.box.nativeState = shows[stage]![trace];
    if (stage === 1 && trace === "done") this.provider.add("snapshot", "ready", { submission });
    this.answer()?.accept(replies[stage] === "state");
  }

  bar() {
    this.#isBarred = true;
    this.answer()?.accept();
  }

  answer() {
    const { open } = this;
    this.open = undefined;
    return open;
  }

  get guest(): Guest {
    const hold = <Reply>(what: string, reply: () => Reply) =>
      new Promise<Reply>((resolve, reject) => {
        this.gets.push(what);
        this.open = {
          accept: () => resolve(reply()),
          refuse: (retryable, code = "CAPACITY", retryAfterSeconds) =>
            reject(refused(code, "Not now.", { retryable, retryAfterSeconds })),
          // A bar is retried like a read, unless it is refused.
          lose: () =>
            reject(what === "bar" ? refused("FORBIDDEN", "No.") : unconfirmed("Dropped.")),
        };
      });
    const error = refused("NOT_FOUND", "No such file.", { reason: "ENOENT" });
    const output = { stdout: new Uint8Array(), stderr: new Uint8Array(), truncated: false };
    const ended = { state: "ended", cause: "exit", exitCode: 0, signal: null, ...output };
    const among = (done: object, failed: object) => () =>
      this.#trace ? { pending: { state: "running" }, done, failed }[this.#trace] : null;
    const command = among(ended, { state: "refused", error });
    const claim = among({ state: "done" }, { state: "failed", error });
    const read = (status: () => unknown) => async () => ((this.reads += 1), status());
    const running = async () => ({ state: "running", exitCode: null, start: 0, end: 0 });
    return {
      commands: { start: () => hold("request", command), observe: read(command), release() {} },
      files: { change: () => hold("request", () => {}) },
      processes: { start: running, status: running, control: () => hold("request", () => true) },
      claims: { observe: read(claim), bar: () => hold("bar", () => this.#isBarred) },
    } as unknown as Guest;
  }
}
