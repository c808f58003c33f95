import type { ActorState } from "../contract/events.js";
import { backoffMs } from "./backoff.js";
import { UnansweredError } from "./caller.js";
import type { Chart } from "./chart.js";
import { refusal } from "./failures.js";
import type { Runtime } from "./runtime.js";

interface Watch {
  readonly signal: AbortSignal | undefined;
  readonly seconds: number;
  /** Whether the present state rules the wanted ones out. */
  readonly isHopeless: () => boolean;
  /** Reads the provider once and tells the chart. */
  readonly check: (signal: AbortSignal) => Promise<unknown>;
}

/** Listens, so that no passing state is missed, and polls, so that changes from outside show. */
export async function waitForState<State extends ActorState>(
  { caller }: Runtime,
  chart: Pick<Chart<State>, "kind" | "state" | "summary" | "subscribe">,
  states: readonly State[],
  { signal, seconds, isHopeless, check }: Watch,
): Promise<State> {
  const what = (): string => `The ${chart.kind} ${chart.summary().id} is ${chart.state}`;
  const wanted = states.join(" or ");
  const finished = new AbortController();
  const keepChecking = async (): Promise<void> => {
    for (let attempt = 0; !finished.signal.aborted; attempt += 1) {
      await caller.sleep(backoffMs(attempt), finished.signal);
      await check(finished.signal).catch((error: unknown) => {
        if (!(error instanceof UnansweredError)) throw error;
      });
    }
  };
  const reached = (): Promise<State> =>
    new Promise((resolve, reject) => {
      const unsubscribe = chart.subscribe((state) => {
        if (states.includes(state)) resolve(state);
        else if (state === chart.state && isHopeless()) {
          reject(refusal("CONFLICT", `${what()} and will never be ${wanted}.`));
        }
      });
      finished.signal.addEventListener("abort", unsubscribe);
      if (!states.includes(chart.state) && !isHopeless()) keepChecking().catch(reject);
    });
  try {
    return await caller.scoped(signal, reached, {
      seconds,
      error: () =>
        refusal("TIMEOUT", `${what()}, and did not become ${wanted} within ${seconds} s.`),
    });
  } finally {
    finished.abort();
  }
}
