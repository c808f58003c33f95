import type { BeachsideError } from "../contract/errors.js";
import type { ActorState } from "../contract/events.js";
import { backoffMs } from "./backoff.js";
import type { Chart } from "./chart.js";
import { ignoreOutage, refusal } from "./failures.js";

interface Watch {
  readonly signal: AbortSignal | undefined;
  readonly seconds: number;
  /** Whether the present state rules the wanted ones out. */
  readonly isHopeless: () => boolean;
  /** Reads the provider once and tells the chart. Left out where only this client moves it. */
  readonly check?: (signal: AbortSignal) => Promise<unknown>;
}

/** Listens, so that no passing state is missed, and polls, so that changes from outside show. */
export async function waitForState<State extends ActorState>(
  chart: Chart<State>,
  states: readonly State[],
  { signal, seconds, isHopeless, check }: Watch,
): Promise<State> {
  const { caller } = chart.runtime;
  const what = (): string => `The ${chart.kind} ${chart.summary().id} is ${chart.state}`;
  const wanted = states.join(" or ");
  const finished = new AbortController();
  const keepChecking = async (): Promise<void> => {
    for (let attempt = 0; check && !finished.signal.aborted; attempt += 1) {
      await caller.sleep(backoffMs(attempt), finished.signal);
      await check(finished.signal).catch(ignoreOutage);
    }
  };
  const reached = (): Promise<State> =>
    new Promise((resolve, reject) => {
      const unsubscribe = chart.subscribe((state) => {
        if (states.includes(state)) resolve(state);
        else if (state === chart.state && isHopeless())
          reject(refusal("CONFLICT", `${what()} and will never be ${wanted}.`));
      });
      finished.signal.addEventListener("abort", unsubscribe);
      if (!states.includes(chart.state) && !isHopeless()) keepChecking().catch(reject);
    });
  const error = (): BeachsideError =>
    refusal("TIMEOUT", `${what()}, and did not become ${wanted} within ${seconds} s.`);
  return caller.scoped(signal, reached, { seconds, error }).finally(() => finished.abort());
}
