// Runs `onCreate` for one caller, of any process, while the others wait.
import { backoffMs, Deadline } from "../actors/backoff.js";
import { restate } from "../actors/failures.js";
import { randomSubmission } from "../actors/identity.js";
import { ignore } from "../actors/notify.js";
import type { SandboxActor } from "../actors/sandbox.js";
import { BeachsideError } from "../contract/errors.js";
import type { GateRequest, GateState } from "../contract/gate.js";
import { Label } from "../contract/labels.js";
import { scrap } from "./scrap.js";

/** The guest treats an owner as dead after a minute without a heartbeat. */
const BEAT_MS = 10_000;
/** How long a sandbox's maker may take to begin its set-up. */
const NEW_SECONDS = 120;
/** How long the others leave a new sandbox's set-up to its maker, who alone can start afresh. */
const HEAD_START_SECONDS = 3;

const passed = new WeakSet<SandboxActor>();

export interface Arrival {
  readonly sandbox: SandboxActor;
  /** This call sent the create. */
  readonly isMaker: boolean;
  readonly setUp: (() => unknown) | undefined;
  readonly signal: AbortSignal | undefined;
}

type Ask = (step: GateRequest["step"], signal?: AbortSignal) => Promise<GateState>;

async function setUpAsOwner(
  { sandbox, setUp }: Arrival,
  ask: Ask,
  isRetryable: boolean,
): Promise<GateState> {
  const beating = setInterval(() => void ask("beat").catch(ignore), BEAT_MS).unref();
  try {
    try {
      await setUp?.();
    } catch (error) {
      // If these fail too, the beats stop all the same, and the next caller cleans up.
      const state = await ask("abandon").catch(ignore);
      // Another caller has the gate if the record was deleted meanwhile.
      if (!isRetryable && state !== "open" && state !== "taken") await scrap(sandbox).catch(ignore);
      throw error;
    }
    return await ask("open");
  } finally {
    clearInterval(beating);
  }
}

/** Resolves with whether the sandbox may be handed out. If not, it has been destroyed. */
export async function passGate(arrival: Arrival): Promise<boolean> {
  const { sandbox, isMaker, setUp, signal } = arrival;
  const { runtime } = sandbox;
  if (passed.has(sandbox) || sandbox.record?.labels[Label.gated] !== "1") return true;
  const createdAt = Date.parse(sandbox.record.createdAt ?? "");
  const isNew = (): boolean => runtime.settings.clock.now() - createdAt < NEW_SECONDS * 1000;
  // Only its maker knows that it was never handed out. To the others it may just have lost its record.
  const caller = { owner: randomSubmission(), isRetryable: !isMaker };
  const headStart = new Deadline(!isMaker && isNew() ? HEAD_START_SECONDS : 0);
  const ask: Ask = (step, asking) =>
    sandbox.readGuest(
      ({ gate }, call) => runtime.require(gate, "onCreate")({ ...caller, step }, call),
      { signal: asking },
    );

  for (let attempt = 1; ; attempt += 1) {
    const takes = setUp && headStart.passed;
    let state = await ask(takes ? "take" : "wait", signal).catch(async (error: unknown) => {
      await sandbox.refresh(signal);
      // The owner destroys a sandbox whose set-up failed, which may be why this request failed.
      if (sandbox.state === "deleting" || sandbox.state === "deleted") return "abandoned" as const;
      if (!(error instanceof BeachsideError)) throw error;
      throw restate(error, { outcome: { sandbox: sandbox.reference } });
    });
    if (state === "mine")
      state = await runtime.caller.scoped(signal, () =>
        setUpAsOwner(arrival, ask, caller.isRetryable),
      );
    if (state === "open") {
      passed.add(sandbox);
      return true;
    }
    if (state === "abandoned") return scrap(sandbox).then(() => false);
    if (state === "free" && !setUp && !isNew()) {
      throw new BeachsideError(
        "UNAVAILABLE",
        `The onCreate of sandbox ${sandbox.id} has not finished. Pass onCreate again, or reopen error.outcome.sandbox as it is.`,
        { effect: "none", outcome: { sandbox: sandbox.reference } },
      );
    }
    await runtime.caller.sleep(backoffMs(attempt), signal);
  }
}
