// Holds what a client shows of one resource against what the provider was asked and has answered.
import type { BeachsideError, TransitionEvent } from "beachside";
import { BIRTHS, BROKEN, type Rule, UNKNOWN } from "./rules.js";
import { BUDGETS, ending, Record } from "./story.js";

export interface Call {
  readonly request: string;
  readonly madeAt: number;
  /** The request that the provider got for it, which equal calls share. */
  sent?: Sent;
  settled?: boolean;
}

interface Sent {
  readonly request: string;
  readonly rule: Rule;
  readonly before: string | undefined;
  readonly caller: Call | undefined;
  fate: "held" | "accepted" | "refused" | "lost";
  tookEffect?: boolean;
  /** Every state that the provider has reported since. */
  readonly heard: string[];
  /** The client has shown that it no longer knows how the request is going. */
  doubted?: boolean;
  wasRepeated?: boolean;
}

export class Judge extends Record {
  readonly calls: Call[] = [];
  /** What the client last announced. */
  shown: string | undefined;
  /** What the provider last said. */
  said: string | undefined;
  /** The provider was seen deleting it, and then it was gone. No later read outweighs that. */
  isSurelyGone = false;
  /** A call has given up, and the provider has said nothing since. */
  #hasGivenUp = false;
  /** A call has ended in this step, on what the provider said of its request. */
  #hasEnded = false;
  readonly #rules: { [request: string]: Rule };
  #sent: Sent | undefined;
  #shownBefore: string | undefined;
  /** Where a refusal has yet to take the client back to. */
  #undoneTo: string | undefined;
  /** The states that the client has grounds to announce in this step. */
  #grounds = new Set<string | undefined>();

  constructor(rules: { [request: string]: Rule }) {
    super();
    this.#rules = rules;
  }

  get open(): Call[] {
    return this.calls.filter(({ settled }) => !settled);
  }

  /** The request whose caller still waits. */
  get #underWay(): Sent | undefined {
    return this.#sent?.caller?.settled ? undefined : this.#sent;
  }

  beginStep(event: string) {
    this.note(`> ${event}`);
    // A capture shows as one whatever its source is doing. Other requests, only once they are made.
    const unsent = this.open.filter(
      (call) => call.sent?.caller !== call || call.request === "capture",
    );
    const busy = unsent.map(({ request }) => this.#rules[request]!.busy);
    this.#hasEnded = false;
    this.#grounds = new Set([this.said, ...busy]);
    if (this.#inDoubt) this.#grounds.add(UNKNOWN);
  }

  called(request: string, promise: Promise<unknown>): Call {
    // A call that shares an equal one's request also shares its budget.
    const madeAt = this.open.find((other) => other.request === request)?.madeAt ?? Date.now();
    const call: Call = { request, madeAt };
    if (this.#underWay?.request === request) call.sent = this.#underWay;
    this.calls.push(call);
    this.#grounds.add(this.#rules[request]!.busy);
    promise.then(
      () => this.#settled(call, undefined),
      (error: BeachsideError) => this.#settled(call, error),
    );
    return call;
  }

  /** Whether a request that arrives now can only be a lost one again, which it then judges. */
  isRepeat(request: string): boolean {
    const sent = this.#underWay;
    if (sent?.request !== request || sent.fate !== "lost") return false;
    this.require(sent.rule.repeats, `${request} is sent at most once.`);
    return (sent.wasRepeated = true);
  }

  /** A destroy has come for a sandbox that the client shows as deleted. */
  arrivedForGone(request: string) {
    this.note(`provider gets ${request}`);
    this.require(request === "destroy" && !this.isSurelyGone, "What is gone is sent nothing.");
  }

  /** `truth` is the state that the provider is in. */
  arrived(request: string, truth: string | undefined) {
    this.note(`provider gets ${request}`);
    const rule = this.#rules[request]!;
    const caller = this.open.find((call) => call.request === request && call.sent?.caller !== call);
    this.require(caller, "Each call is sent at most once.");
    this.requireLegal(request);
    this.require(request !== "renew" || rule.from.includes(truth!), "Only what runs is renewed.");
    const sent: Sent = { request, rule, caller, before: this.said, fate: "held", heard: [] };
    if (caller) caller.sent = sent;
    if (!rule.busy) return void (sent.fate = "accepted");
    this.require(!this.#underWay, "One lifecycle request is open at a time.");
    this.#sent = sent;
  }

  requireLegal(request: string) {
    const { from } = this.#rules[request]!;
    const isLegal = BIRTHS.includes(request) || from.includes(this.said!);
    this.require(isLegal, `${request} is sent only from ${from.join(" or ")}.`);
  }

  answered(fate: Sent["fate"]) {
    const sent = this.#sent!;
    sent.fate = fate;
    if (fate === "lost") this.#grounds.add(UNKNOWN);
    if (fate !== "refused") return;
    this.#grounds.add((this.#undoneTo = this.#shownBefore ?? "failed"));
    if (BIRTHS.includes(sent.request)) this.#grounds.delete(sent.rule.busy);
  }

  tookEffect() {
    this.#sent!.tookEffect = true;
  }

  told(state: string) {
    if (this.isSurelyGone) return;
    this.#hasGivenUp = false;
    if (state !== this.said) this.note(`provider says ${state}`);
    this.said = state;
    this.#grounds.add(state);
    this.#sent?.heard.push(state);
    if (this.#inDoubt) this.#grounds.add(UNKNOWN);
  }

  announced({ from, to, step, error }: TransitionEvent) {
    this.note(`client shows ${to}`);
    this.require(step !== "givenUp" || error, "It says why it gave up.");
    const sent = this.#underWay;
    const gaveUp = to === UNKNOWN && error && this.open.some((call) => this.#isOverdue(call));
    this.require(this.#grounds.has(to) || gaveUp, `Nothing gave grounds to show ${to}.`);
    this.require(
      !this.isSurelyGone || to === "deleted",
      "A resource that was seen to be deleted stays so.",
    );
    this.isSurelyGone ||= to === "deleted" && from === "deleting" && sent?.fate !== "held";
    if (sent && from === sent.rule.busy && !sent.doubted && sent.fate !== "refused") {
      this.require(
        [...sent.rule.to, ...BROKEN, UNKNOWN].includes(to),
        `An answer that ${sent.request} cannot explain casts doubt first.`,
      );
    }
    if (sent && from === sent.rule.busy) sent.doubted = true;
    if (this.#undoneTo) this.require(to === this.#undoneTo && error, "A refusal undoes a request.");
    [this.#shownBefore, this.shown, this.#undoneTo] = [this.shown, to, undefined];
  }

  /** The client has done all it can. `fresh`: it has just read the provider. */
  endStep(fresh: boolean, step: string | undefined) {
    const sent = this.#underWay;
    this.note(`client is at ${step}`);
    const steps = this.#stepsNow(fresh);
    this.require(steps.includes(step), `Inside ${this.shown} it is at ${steps.join(" or ")}.`);
    this.require(!this.#undoneTo, "A refusal undoes a request.");
    if (sent) this.#judgeOpenRequest(sent);
    else if (fresh || this.#hasEnded)
      this.require(this.shown === this.said, "It shows what the provider last said.");
    this.verdict();
  }

  /** What the manual says of the states nested in the one that is shown. */
  #stepsNow(fresh: boolean): (string | undefined)[] {
    const { shown } = this;
    const sent = this.#underWay;
    if (shown === "deleted" && "destroy" in this.#rules)
      return [this.isSurelyGone ? "confirmed" : "presumed"];
    if (this.#hasGivenUp) return ["givenUp"];
    if (Object.values(this.#rules).some(({ busy }) => busy && busy === shown)) {
      if (!sent || sent.rule.busy !== shown || sent.doubted) return ["observed"];
      return [sent.fate === "held" ? "sending" : "waiting"];
    }
    if (shown !== UNKNOWN) return [shown];
    if (!sent) return fresh ? ["unexplained"] : ["unexplained", "givenUp"];
    if (sent.fate !== "lost") return ["unexplained"];
    const isNews = sent.request !== "capture" && sent.before !== UNKNOWN;
    return [isNews && sent.heard.includes(UNKNOWN) ? "unexplained" : "reconciling"];
  }

  #judgeOpenRequest({ request, rule, fate, heard, before, tookEffect, wasRepeated }: Sent) {
    const last = heard.at(-1);
    const shows = (state: string | undefined, when: string) =>
      this.require(this.shown === state, `It shows ${state} ${when}.`);
    if (fate === "held") return shows(rule.busy, `while ${request} is unanswered`);
    this.require(fate !== "refused", "A refusal ends the call.");
    const isDone = tookEffect && rule.to.includes(last!);
    this.require(!isDone, `${request} ends once the provider says ${last}.`);
    if (last === rule.busy) return shows(rule.busy, "when the provider says so");
    if (last === "restoring" && (request === "create" || request === "resume"))
      return shows(last, "when it comes up in another way than was asked for");
    if (last === UNKNOWN && before !== UNKNOWN) return shows(UNKNOWN, "for an unknown state");
    if (heard.some((state) => state !== before)) return;
    shows(fate === "lost" ? UNKNOWN : rule.busy, `while a ${fate} ${request} leaves no trace`);
    this.require(fate !== "lost" || !rule.repeats || wasRepeated, `A lost ${request} is repeated.`);
  }

  get #inDoubt(): boolean {
    const sent = this.#underWay;
    if (!sent || sent.doubted) return false;
    const { rule, heard, before, caller } = sent;
    const explained = [rule.busy, ...rule.to, ...BROKEN];
    const lags = (state: string) => state === before && !this.#isOverdue(caller!, 6);
    return heard.some((state) => !explained.includes(state) && !lags(state));
  }

  #isOverdue({ madeAt }: Call, leewaySeconds = 0): boolean {
    return Date.now() - madeAt >= (BUDGETS.reconcileSeconds - leewaySeconds) * 1000;
  }

  #settled(call: Call, error: BeachsideError | undefined) {
    const { request, sent } = call;
    const { to, also = [], from } = this.#rules[request]!;
    this.note(`${request} ${ending(error)}`);
    call.settled = true;
    const [isLast, gaveUp] = [this.open.length === 0, error?.code === "OUTCOME_UNKNOWN"];
    this.#hasGivenUp ||= isLast && gaveUp;
    this.#hasEnded ||= isLast && !gaveUp && sent === this.#sent && Boolean(sent?.heard.length);
    const wasAccepted = sent?.caller === call && sent.fate !== "refused";
    if (!error) {
      const heard = [this.said, ...(sent?.heard ?? [])];
      const done = heard.some((state) => [...to, ...also].includes(state!));
      this.require(done, `${request} resolves only once the provider shows that it is done.`);
      this.require(sent?.caller !== call || wasAccepted, "A refused call rejects.");
    } else if (error.effect === "none") {
      this.require(!wasAccepted, 'Effect "none" needs proof.');
      const isGone = !sent && this.shown === "deleted";
      this.require(!isGone || error.code === "NOT_FOUND", "What is deleted is not found.");
      const hadCause = sent || !from.includes(this.said!) || this.#isOverdue(call);
      this.require(hadCause || this.open.length > 0, `${request} is legal in ${this.said}.`);
    } else {
      this.require(error.reference, "An error that may have had an effect can be recovered.");
      const broke = [...BROKEN, "deleting"].includes(this.said!);
      this.require(broke || this.#isOverdue(call), "A call gives up only after its budget.");
    }
  }
}
