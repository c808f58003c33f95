// Stories of calls that are made of other calls. The provider holds each request, so the story decides
// how every step ends, and checks that the state shown is the one whose request is being held.
import type { BeachsideClient, ErrorCode } from "beachside";
import { FakeProvider, type Mutation } from "../../fake/provider.js";
import { AMPLE_BUDGETS, connect, quiesce, Record, type Story } from "../story.js";

/** Short, so that no story is long enough for a renewal or a pool's check to come by itself. */
const BEAT_MS = 50;

/** Makes an event happen, and gives the states that must then be shown. Undefined if it cannot. */
type Cue = () => string[] | undefined | Promise<string[] | undefined>;

export interface Script {
  readonly cues: { [state: string]: { [event: string]: Cue } };
  /** What the provider must be holding in each state, such as `sandbox.destroy`. */
  readonly holds: { [state: string]: RegExp };
  /** Lets the call run to its end, and checks what it leaves. */
  finish(): Promise<void>;
}

export class Stage extends Record {
  readonly provider = new FakeProvider();
  readonly held: Mutation[] = [];
  client!: BeachsideClient;
  state = "new";
  /** How the call ended. */
  outcome: "resolved" | "rejected" | undefined;
  /** Whether a request goes through at once. */
  passes = (_request: string) => false;
  /** Anything else that is being held, such as a read. */
  alsoHeld: string[] = [];

  constructor() {
    super();
    this.provider.onMutation = (mutation) => {
      this.note(`provider gets ${nameOf(mutation)}`);
      if (this.passes(nameOf(mutation))) accept(mutation);
      else this.held.push(mutation);
    };
  }

  follow(call: Promise<unknown>) {
    void call.then(
      () => this.note((this.outcome = "resolved")),
      () => this.note((this.outcome = "rejected")),
    );
  }

  accept = () => accept(this.held.shift()!);
  refuse = (code: ErrorCode = "FORBIDDEN") => this.held.shift()!.refuse(false, code);

  /** For what is held and for all that follows. */
  acceptAll() {
    this.passes = () => true;
    while (this.held.length > 0) this.accept();
  }

  refuseRemovals() {
    const answer = (mutation: Mutation) =>
      /destroy|delete/.test(mutation.request) ? mutation.refuse() : accept(mutation);
    this.provider.onMutation = answer;
    this.held.splice(0).forEach(answer);
  }

  async settle() {
    for (let round = 0; round < 3; round += 1) await quiesce(BEAT_MS);
  }

  requireLive(sandboxes: number, snapshots: number) {
    const live = (["sandbox", "snapshot"] as const).map((kind) => this.provider.live(kind).length);
    this.require(live.join() === [sandboxes, snapshots].join(), `It leaves ${live.join()}.`);
  }
}

const nameOf = ({ kind, request }: Mutation) => `${kind}.${request}`;

function accept(mutation: Mutation) {
  mutation.apply();
  mutation.accept();
}

/** A cue that acts, and then expects these states. */
export const cue =
  (act: () => unknown, ...states: string[]): Cue =>
  async () => (await act(), states);

export function storyOf(
  kind: string,
  events: readonly string[],
  cases: readonly string[],
  scriptFor: (stage: Stage) => Script,
): Story {
  return {
    events,
    cases: cases.map((words) => words.split(" ")),
    async play(played) {
      const stage = new Stage();
      const script = scriptFor(stage);
      const shown: string[] = [];
      let last = "new";
      stage.client = await connect(stage.provider, AMPLE_BUDGETS);
      stage.client.on("transition", (event) => {
        if (event.kind !== kind) return;
        stage.note(`client shows ${event.to}`);
        shown.push((last = event.to));
      });
      try {
        for (const event of played) {
          const expected = await script.cues[stage.state]?.[event]?.();
          if (!expected) continue;
          stage.note(`> ${event}`);
          await stage.settle();
          stage.state = expected.at(-1) ?? stage.state;
          stage.require(shown.splice(0).join() === expected.join(), `It shows ${expected.join()}.`);
          const held = [...stage.held.map(nameOf), ...stage.alsoHeld].join();
          stage.require((script.holds[stage.state] ?? /^$/).test(held), `It has sent ${held}.`);
          stage.verdict();
        }
        if (stage.state === "new") return stage.lines;
        await script.finish();
        const ends = stage.outcome === "resolved" ? ["succeeded", "closed"] : ["failed"];
        stage.require(stage.outcome && ends.includes(last), "The promise matches the last state.");
        stage.verdict();
        return stage.lines;
      } finally {
        await stage.client.close({ signal: AbortSignal.abort() });
        await stage.settle();
      }
    },
  };
}
