// A rate limit is not an outage: waiting one out leaves the time to settle a lost reply whole.
import { refused, unconfirmed } from "beachside/adapter";
import { expect, test } from "vitest";
import { answer, lose, refuse, timed } from "./scripted.js";
import { failureOf, fake } from "./support.js";

const slowDown = (retryAfterSeconds = 1) =>
  refused("RATE_LIMIT", "Slow down.", { retryable: true, retryAfterSeconds });

/** Holds for this many seconds from when it is first asked. */
function lasting(seconds: number) {
  let endsAt: number | undefined;
  return () => performance.now() < (endsAt ??= performance.now() + seconds * 1000);
}

test("a lost create is found, though a dropped read follows a long rate limit", async () => {
  const { client, provider } = await fake({ reconcileSeconds: 20 });
  const isLimited = lasting(100);
  let drops = 1;
  provider.onFind = () => {
    if (isLimited()) return Promise.reject(slowDown());
    return drops-- > 0 ? Promise.reject(unconfirmed("Reset.")) : undefined;
  };
  answer(provider, (create) => (create.apply(), create.lose()));
  const { result } = await timed(() => client.sandboxes.create());
  expect([result.state, drops, provider.received]).toEqual(["running", -1, ["sandbox.create"]]);
});

test("a lost create is sent again for as long as its repeats meet a rate limit", async () => {
  const { client, provider } = await fake({ reconcileSeconds: 20 }, { uniqueSubmissions: true });
  const [isLimited, usual] = [lasting(100), provider.onMutation];
  provider.onMutation = (create) => (isLimited() ? refuse("RATE_LIMIT", true) : usual)(create);
  answer(provider, lose);
  const { result, seconds } = await timed(() => client.sandboxes.create());
  expect([result.state, seconds >= 100]).toEqual(["running", true]);
});

test.for(["reads", "repeats"])(
  "a lost destroy outlasts a rate limit on its %s",
  async (limited) => {
    const { client, provider } = await fake({ reconcileSeconds: 20 });
    const box = await client.sandboxes.create();
    const [isLimited, usual] = [lasting(100), provider.onMutation];
    answer(provider, (first) => {
      if (limited === "reads")
        provider.onTell = () => (isLimited() ? Promise.reject(slowDown()) : undefined);
      else provider.onMutation = (next) => (isLimited() ? refuse("RATE_LIMIT", true) : usual)(next);
      first.lose();
    });
    const { seconds } = await timed(() => box.destroy());
    expect([provider.live("sandbox"), seconds >= 100]).toEqual([[], true]);
  },
);

test.for([
  [20, 120],
  [0, 0],
] as const)(
  "with reconcileSeconds %i, a lost create under an endless rate limit gives up after %i s",
  async ([reconcileSeconds, limit]) => {
    const { client, provider } = await fake(
      { reconcileSeconds, waitSeconds: 100 },
      { uniqueSubmissions: true },
    );
    provider.onMutation = refuse("RATE_LIMIT", true);
    answer(provider, lose);
    const { result, seconds } = await timed(() => failureOf(client.sandboxes.create()));
    expect([result.code, Math.floor(seconds / 5) * 5]).toEqual(["OUTCOME_UNKNOWN", limit]);
  },
);

test("a lost create is found after a Retry-After that is longer than a read waits", async () => {
  const { client, provider } = await fake();
  const isLimited = lasting(90);
  provider.onFind = () => (isLimited() ? Promise.reject(slowDown(90)) : undefined);
  answer(provider, (create) => (create.apply(), create.lose()));
  expect((await timed(() => client.sandboxes.create())).result.state).toBe("running");
});

test("a repeat keeps to Retry-After, and has its whole budget afterwards", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  answer(provider, lose, (repeat) => repeat.refuse(true, "RATE_LIMIT", 120), lose, lose);
  const { seconds } = await timed(() => box.destroy());
  expect([provider.live("sandbox"), Math.floor(seconds / 10)]).toEqual([[], 12]);
});

test("a Retry-After that ends after waitSeconds is not waited for", async () => {
  const { client, provider } = await fake();
  provider.onFind = () => Promise.reject(slowDown(3600));
  answer(provider, lose);
  const { result, seconds } = await timed(() => failureOf(client.sandboxes.create()));
  expect([result.code, Math.floor(seconds)]).toEqual(["OUTCOME_UNKNOWN", 30]);
});

test("with reconcileSeconds 0, a recovery does not wait out a rate limit", async () => {
  const { client, provider } = await fake({ reconcileSeconds: 0 });
  provider.onFind = () => Promise.reject(slowDown());
  answer(provider, lose);
  const { reference } = await failureOf(client.sandboxes.create());
  const recovered = await client.recover(reference);
  const { result, seconds } = await timed(() => failureOf(recovered.wait()));
  expect([result.code, seconds < 10]).toEqual(["OUTCOME_UNKNOWN", true]);
});
