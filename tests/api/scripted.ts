// Scripts the in-memory provider's answers, on a virtual clock.
import type { ErrorCode } from "beachside";
import { onTestFinished, vi } from "vitest";
import type { FakeProvider, Mutation } from "../../model-tests/fake/provider.js";

/** Answers the next mutations in these ways, and later ones as usual. */
export function answer(provider: FakeProvider, ...ways: ((mutation: Mutation) => void)[]) {
  const usual = provider.onMutation;
  provider.onMutation = (mutation) => (ways.shift() ?? usual)(mutation);
}
export const lose = (mutation: Mutation) => mutation.lose();
export const refuse =
  (code: ErrorCode, retryable = false) =>
  (mutation: Mutation) =>
    mutation.refuse(retryable, code);

export const pause = (seconds: number) =>
  new Promise((resolve) => setTimeout(resolve, seconds * 1000));

/** Runs the call to its end on a virtual clock, and gives how many seconds that took. */
export async function timed<Result>(call: () => Promise<Result>) {
  const began = Math.ceil(performance.now());
  // The virtual clock starts at 0, and the client's deadlines must not see it go back.
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  vi.advanceTimersByTime(began - performance.now());
  onTestFinished(() => void vi.useRealTimers());
  const ending = call().then((result) => ({ result, seconds: (performance.now() - began) / 1000 }));
  ending.catch(() => {});
  await vi.advanceTimersByTimeAsync(600_000);
  return ending;
}
