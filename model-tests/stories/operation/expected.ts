// What the manual promises of one mutation, as facts about its caller and its provider.

export interface Traits {
  /** What the reply to each stage can say: any state, only that it was accepted, or only its end. */
  readonly replies: readonly ("state" | "receipt" | "end")[];
  /** It waits in its sandbox's line, and reads the sandbox before it begins. */
  readonly queues?: boolean;
  /** The far side refuses a duplicate, or a repeat is harmless. */
  readonly repeatable?: boolean;
  /** It stands on a claim, which can be barred, and its request is dropped when its caller leaves. */
  readonly inGuest?: boolean;
  /** Leaving it undone would leak, so it waits out a refusal even when its caller has left. */
  readonly insists?: boolean;
}

type Phase =
  | "queued"
  | "checking"
  | "withdrawn"
  | "saving"
  | "backingOff"
  | "unsent"
  | "sending"
  | "accepted"
  | "lost"
  | "resending"
  | "barring"
  | "succeeded"
  | "failed";

export interface Facts {
  phase: Phase;
  stage: number;
  /** What the provider holds of this stage. */
  trace: "none" | "pending" | "done" | "failed";
  /** A caller's promise is open. */
  waits: boolean;
  isRecovered: boolean;
  maySend: boolean;
  mayRepeat: boolean;
  hasGivenUp: boolean;
  /** Someone has waited again since it gave up. */
  wasRevisited: boolean;
  /** An equal call has taken the place of a caller who left. */
  wasRejoined: boolean;
}

/** What one event should bring about. */
export interface Outcome {
  readonly facts: Facts;
  /** The public states, in order. */
  readonly shown: string[];
  /** What the provider gets. */
  readonly gets: ("request" | "bar")[];
}

export const EVENTS = [
  "turn",
  "checked",
  "illegal",
  "saved",
  "unsaved",
  "refused",
  "retry",
  "rejected",
  "lost",
  "pending",
  "done",
  "failed",
  "barred",
  "abort",
  "abort-when-checked",
  "wait",
  "call-again",
  "continue",
  "continue-overtaken",
  "timeout",
  "crash",
];

const SHOWN: Partial<Record<Phase, string>> = {
  saving: "prepared",
  backingOff: "prepared",
  unsent: "prepared",
  sending: "sending",
  accepted: "accepted",
  lost: "outcome-unknown",
  resending: "outcome-unknown",
  barring: "outcome-unknown",
  succeeded: "succeeded",
  failed: "failed",
};

export function begin({ queues }: Traits): Outcome {
  const flags = { waits: true, maySend: true, mayRepeat: true };
  const past = { isRecovered: false, hasGivenUp: false, wasRevisited: false, wasRejoined: false };
  const facts: Facts = {
    phase: queues ? "queued" : "saving",
    stage: 0,
    trace: "none",
    ...flags,
    ...past,
  };
  return { facts, shown: queues ? [] : ["prepared"], gets: [] };
}

/** Work of several stages goes on without a caller, so that no source is left stopped. */
export function isRead(facts: Facts, { replies }: Traits): boolean {
  const goesOn = facts.stage < replies.length - 1 && !facts.isRecovered && !facts.hasGivenUp;
  return ["accepted", "lost", "unsent"].includes(facts.phase) && (facts.waits || goesOn);
}

/** The innermost state that the operation's actor should show. */
export function stepOf(facts: Facts, traits: Traits): string {
  const reading = { accepted: "polling", lost: "reconciling", unsent: "watching" };
  if (!(facts.phase in reading)) return facts.phase;
  if (isRead(facts, traits)) return reading[facts.phase as keyof typeof reading];
  return facts.phase === "lost" && facts.hasGivenUp && !facts.wasRevisited ? "givenUp" : "idle";
}

/** Undefined where the event cannot happen. */
export function after(before: Facts, traits: Traits, event: string): Outcome | undefined {
  const facts = { ...before };
  const outcome: Outcome = { facts, shown: [], gets: [] };
  const isAt = (...phases: Phase[]) => phases.includes(facts.phase);
  const go = (phase: Phase) => {
    if (SHOWN[phase] && SHOWN[phase] !== SHOWN[facts.phase]) outcome.shown.push(SHOWN[phase]);
    if (phase === "sending" || phase === "resending") outcome.gets.push("request");
    if (phase === "barring") outcome.gets.push("bar");
    if (["withdrawn", "succeeded", "failed"].includes(phase)) facts.waits = false;
    facts.phase = phase;
    return true;
  };
  const learn = () => {
    if (facts.trace !== "done") return go(facts.trace === "failed" ? "failed" : "accepted");
    if (facts.stage === traits.replies.length - 1) return go("succeeded");
    Object.assign(facts, { stage: facts.stage + 1, trace: "none", mayRepeat: facts.maySend });
    return go(facts.maySend ? "saving" : "unsent");
  };
  // A capture that fails still restarts its source, which has tests of its own.
  const canFail = facts.stage !== 1;
  const reply = traits.replies[facts.stage];

  const arrive = (trace: Facts["trace"]) => {
    const isOpen = isAt("sending", "resending");
    const moves = facts.trace === "none" || (facts.trace === "pending" && trace !== "pending");
    if (!moves || !(isOpen || isAt("barring", "accepted", "lost", "unsent"))) return false;
    if (isOpen && reply === "end" && trace !== "done") return false;
    facts.trace = trace;
    if (isOpen && reply === "receipt") return go("accepted");
    return !(isOpen || isAt("barring")) || learn();
  };
  const abort = () => {
    facts.waits = false;
    const isUntouched = facts.stage === 0 && !facts.isRecovered;
    if (isAt("queued", "checking")) return go("withdrawn");
    if (isAt("saving", "backingOff") && isUntouched) return go("failed");
    if (isUntouched && !isAt("accepted")) facts.mayRepeat = false;
    return !(traits.inGuest && isAt("sending", "resending", "barring")) || go("lost");
  };
  const giveUp = () => {
    Object.assign(facts, { waits: false, mayRepeat: false, hasGivenUp: true, wasRevisited: false });
    return isAt("unsent") || go("lost");
  };
  const crash = () => {
    const isUnsent = isAt("backingOff") || (isAt("saving") && facts.stage > 0);
    Object.assign(facts, { isRecovered: true, waits: false, maySend: false, mayRepeat: false });
    facts.phase = "queued";
    return go(isUnsent ? "unsent" : "lost");
  };

  const isUnderWay = SHOWN[facts.phase] !== undefined && !isAt("succeeded", "failed");
  const acts: Record<string, () => boolean | undefined> = {
    turn: () => isAt("queued") && go("checking"),
    checked: () => isAt("checking") && go("saving"),
    illegal: () => isAt("checking") && go("withdrawn"),
    "abort-when-checked": () => isAt("checking") && go("withdrawn"),
    saved: () => isAt("saving") && go("sending"),
    unsaved: () => isAt("saving") && canFail && go("failed"),
    // Nothing has arrived, so a call whose caller has left ends there.
    refused: () =>
      (isAt("sending") && go(facts.mayRepeat || traits.insists ? "backingOff" : "failed")) ||
      (isAt("resending") && go("lost")),
    retry: () => isAt("backingOff") && go("saving"),
    // Refusing a repeat proves nothing about the first request, but barring it does.
    rejected: () =>
      (isAt("sending") && canFail && go("failed")) ||
      (isAt("resending") && go(traits.inGuest ? "barring" : "lost")),
    lost: () => isAt("sending", "resending", "barring") && go("lost"),
    pending: () => arrive("pending"),
    done: () => arrive("done"),
    failed: () => canFail && !facts.isRecovered && arrive("failed"),
    barred: () => isAt("barring") && go("failed"),
    abort: () => facts.waits && abort(),
    wait: () => isUnderWay && !facts.waits && (facts.waits = facts.wasRevisited = true),
    "call-again": () =>
      traits.repeatable &&
      !traits.inGuest &&
      isAt("sending", "lost", "resending") &&
      !(facts.waits || facts.isRecovered || facts.hasGivenUp) &&
      (facts.waits = facts.mayRepeat = facts.wasRejoined = true),
    continue: () =>
      facts.waits &&
      isRead(facts, traits) &&
      !traits.inGuest &&
      (facts.isRecovered || facts.hasGivenUp) &&
      (facts.maySend = facts.mayRepeat = true),
    // The stage turns out to have been sent from elsewhere, just after the caller asked for it.
    "continue-overtaken": () =>
      isAt("unsent") && facts.trace === "none" && acts.continue!() && arrive("done"),
    timeout: () => isRead(facts, traits) && giveUp(),
    crash: () =>
      isUnderWay && !facts.isRecovered && !facts.hasGivenUp && facts.trace !== "failed" && crash(),
  };
  if (!acts[event]?.()) return undefined;
  facts.wasRevisited &&= facts.hasGivenUp;

  if (isRead(facts, traits)) {
    if (facts.trace !== "none") learn();
    else if (isAt("unsent") && facts.maySend) go("saving");
    else if (isAt("lost") && traits.repeatable && facts.mayRepeat) go("resending");
    else if (isAt("lost") && traits.inGuest) go("barring");
  }
  return outcome;
}

/** The shortest history that leads to each set of facts, followed by each event that can happen there. */
export function historiesOf(traits: Traits): string[][] {
  const first = begin(traits).facts;
  const reached = new Map([[JSON.stringify(first), { facts: first, path: [] as string[] }]]);
  const histories: string[][] = [];
  for (const { facts, path } of reached.values()) {
    for (const event of EVENTS) {
      const next = after(facts, traits, event)?.facts;
      if (!next) continue;
      histories.push([...path, event]);
      const key = JSON.stringify(next);
      if (!reached.has(key)) reached.set(key, { facts: next, path: [...path, event] });
    }
  }
  // A history that another one begins with is played by that one.
  const begun = new Set(histories.map((events) => events.slice(0, -1).join()));
  return histories.filter((events) => !begun.has(events.join()));
}
