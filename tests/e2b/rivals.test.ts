// How long the loser of a keyed race remembers a sandbox whose reply it never got.
import { refused, unconfirmed } from "beachside/adapter";
import { expect, test } from "vitest";
import { Rivals } from "../../src/adapters/e2b/rivals.js";
import { pause, timed } from "../api/scripted.js";

test.for([
  ["its own key", "key", ["ours"]],
  ["another key", "other", []],
] as const)(
  "after 200 s of rate limits on %s (%s), the next lookup of its key kills %j",
  async ([, limitedKey, expected]) => {
    const made = [{ sandboxID: "theirs", startedAt: "2027-01-01T00:00:00Z", metadata: {} }];
    const killed: string[] = [];
    let isLimited = true;
    const rivals = new Rivals({
      async sandboxes() {
        if (isLimited) throw refused("RATE_LIMIT", "Slow down.", { retryAfterSeconds: 100 });
        return { items: made };
      },
      sandbox: async (id: string) => ({ ...made.find((one) => one.sandboxID === id) }),
      kill: async (id: string) => void killed.push(id),
    } as never);
    const call = { requestSeconds: 60, reconcileSeconds: 30, signal: new AbortController().signal };
    const loseReply = (metadata: object) => {
      made.push({ sandboxID: "ours", startedAt: "2027-01-01T00:00:01Z", metadata });
      return Promise.reject(unconfirmed("Reset."));
    };
    await timed(async () => {
      await expect(rivals.enter("key", loseReply, call)).rejects.toThrow("Reset.");
      for (let tries = 0; tries < 2; tries += 1) {
        await expect(rivals.settle(limitedKey, call)).rejects.toThrow("Slow down.");
        await pause(100);
      }
      isLimited = false;
      expect((await rivals.settle("key", call))?.id).toBe("theirs");
    });
    expect(killed).toEqual(expected);
  },
);
