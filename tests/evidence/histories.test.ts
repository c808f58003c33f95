import { setImmediate as nextTurn } from "node:timers/promises";
import { BeachsideError } from "beachside";
import { describe, expect, test } from "vitest";
import { CLOUDS } from "../support/providers.js";
import { causeOf } from "./histories/doubts.js";
import { Permits } from "./histories/permits.js";
import { tryHistory } from "./histories/play.js";
import { secondsSinceStall } from "./histories/weather.js";
import { watchRejections } from "./invariants.js";

const SEED = Number(process.env.SEED ?? 1);
const HISTORIES = 3;

// `npm run soak` adds the races: overlapping calls, aborts, silences and short budgets.
test.concurrent.for(CLOUDS)(
  "orderly histories on %s keep every invariant",
  { timeout: 600_000 },
  async (cloud, { expect: check }) => {
    using rejections = watchRejections();
    const { unhandled } = rejections;
    const first = (SEED * CLOUDS.length + CLOUDS.indexOf(cloud)) * HISTORIES;
    const tried = await Promise.all(
      Array.from({ length: HISTORIES }, (_, index) =>
        tryHistory({
          cloud,
          seed: first + index,
          maxLength: 120,
          shrinkSeconds: 0,
          orderly: true,
          unhandled,
        }),
      ),
    );
    check(tried.flatMap(({ failure }) => failure ?? []).join("\n")).toBe("");
    for (const group of ["calls", "faults struck", "effects", "final recoveries"])
      check(Math.max(...tried.map(({ counts }) => counts.total(group))), group).toBeGreaterThan(0);
  },
);

describe("a change at the provider", () => {
  const stop = { action: "suspend", id: "a" } as const;
  const asked = (effect?: "none" | "unknown") => {
    const permits = new Permits();
    const ending = effect ? { error: new BeachsideError("TIMEOUT", "", { effect }) } : { value: 1 };
    permits.grant({ name: "call", ending }, [stop]);
    return permits;
  };

  test("needs a call of its own, on that resource, that does not deny it", () => {
    expect(asked().judge([stop])).toEqual([]);
    expect(asked().judge([stop, stop])).toHaveLength(1);
    expect(asked().judge([{ ...stop, id: "b" }])).toHaveLength(1);
    expect(asked("none").judge([stop]).join()).toContain("claimed no effect");
  });

  test("may come after its call has ended only if that ended in doubt", () => {
    const late = [asked(), asked("unknown")].map((it) => [...it.judge([]), ...it.judge([stop])]);
    expect(late.map(({ length }) => length)).toEqual([1, 0]);
  });
});

test.each([
  ["exec", "exec", {}, false],
  ["exec", "exec", { calmSeconds: 1 }, true],
  ["exec", "exec", { phase: "gone" }, true],
  ["exec", "exec", { isRecovery: true }, false],
  ["create", "create", {}, false],
  ["destroy", "destroy", {}, false],
  ["capture", "capture", {}, true],
  ["capture", "capture", { isMade: true }, false],
  ["suspend", "suspend", {}, true],
  ["suspend", "suspend", { phase: "paused" }, false],
] as const)(
  "a %s left unknown at %s with %j is excused: %s",
  (operation, stage, more, isExcused) => {
    const calm = { calmSeconds: 9, secondsSinceStall: 9, phase: "running" };
    const plain = { isRecovery: false, isImpatient: false, wasUpset: false, isMade: false };
    const cause = causeOf({
      cloud: "boxd",
      reference: { operation, stage },
      ...calm,
      ...plain,
      ...more,
    });
    expect(cause !== undefined).toBe(isExcused);
  },
);

test("many slow turns of the event loop count as a stall, though none is long", async () => {
  const lock = new Int32Array(new SharedArrayBuffer(4));
  // Enough for a stall from before this test to be too old to count.
  for (let turn = 0; turn < 16; turn++) {
    await nextTurn();
    Atomics.wait(lock, 0, 0, 250);
  }
  expect(secondsSinceStall()).toBeLessThan(2.5);
});
