import type { SandboxPool } from "beachside";
import { vi } from "vitest";
import { cue, storyOf } from "./stage.js";

const EVENTS = ["begin", "acquire", "short", "filled", "stall", "close", "done", "error"];
const CHECK_MS = 30_000;

/** A pool of one, which has already handed one out. */
export const poolStory = storyOf("pool", EVENTS, ["begin acquire stall filled"], (stage) => {
  const { provider, held } = stage;
  const lent = new Set<string>();
  let pool: SandboxPool;
  let isStuck = false;

  function acquire(signal?: AbortSignal) {
    const lend = ({ id }: { id: string }) => {
      const isFresh = !lent.has(id) && provider.entries.get(id)?.nativeState === "running";
      stage.require(isFresh, "It hands out only running sandboxes, and each once.");
      lent.add(id);
    };
    pool.acquire({ signal }).then(lend, ({ code }) => stage.note(`acquire gives ${code}`));
  }
  async function begin() {
    stage.passes = (request) => request === "sandbox.destroy";
    pool = stage.client.sandboxes.pool({ size: 1 });
    acquire();
    await stage.settle();
    if (held.length > 0) stage.accept();
  }
  /** Callers that give up leave their starts under way. */
  async function crowd(callers: number) {
    const abort = new AbortController();
    for (let caller = 0; caller < callers; caller += 1) acquire(abort.signal);
    await stage.settle();
    abort.abort();
    stage.require(held.length >= callers, "Each caller gets a sandbox started.");
  }
  async function dies() {
    for (const entry of provider.live("sandbox"))
      if (!lent.has(entry.id)) entry.nativeState = "deleted";
    vi.advanceTimersByTime(CHECK_MS);
  }
  const spares = () => provider.live("sandbox").filter(({ id }) => !lent.has(id)).length;
  const close = cue(async () => {
    stage.passes = () => false;
    stage.follow(pool.close());
    let code: unknown;
    pool.acquire().catch((error) => ({ code } = error));
    await stage.settle();
    stage.require(code === "CLIENT_CLOSED", "Once it is closing, it refuses callers at once.");
  }, "closing");
  const filled = () => (held.length > 0 ? (stage.accept(), ["full"]) : undefined);
  return {
    cues: {
      new: { begin: cue(begin, "filling", "full", "filling") },
      filling: { acquire: cue(() => crowd(2)), filled, stall: cue(stage.refuse, "stalled"), close },
      full: {
        acquire: () => (spares() === 1 ? (acquire(), ["filling"]) : undefined),
        short: cue(dies, "filling"),
        close,
      },
      stalled: {
        acquire: async () => (held.length > 0 ? undefined : (await crowd(1), ["filling"])),
        short: () =>
          held.length > 0 ? undefined : (vi.advanceTimersByTime(CHECK_MS), ["filling"]),
        filled,
        close,
      },
      closing: {
        done: cue(() => stage.acceptAll(), "closed"),
        error: cue(() => ((isStuck = true), stage.refuseRemovals()), "failed"),
      },
    },
    holds: {
      filling: /^sandbox.create(,sandbox.create)?$/,
      full: /^(sandbox.create)?$/,
      stalled: /^(sandbox.create)?$/,
      closing: /sandbox.(create|destroy)/,
    },
    async finish() {
      stage.follow(pool.close());
      stage.acceptAll();
      await stage.settle();
      stage.require((stage.outcome === "rejected") === isStuck, "It fails only if one stays.");
      if (!isStuck) stage.requireLive(0, 0);
    },
  };
});
