import { cue, storyOf } from "./stage.js";

const EVENTS = ["begin", "exhausted", "stop", "done", "error"];

/** Of two items, the first is finished at once, and the second when the story says so. */
export const mapStory = storyOf("map", EVENTS, ["begin stop done", "begin stop error"], (stage) => {
  const abort = new AbortController();
  const worked: number[] = [];
  let ends: AsyncGenerator<unknown>;
  let [endSource, endWork] = [() => {}, () => {}];
  let isStuck = false;
  let isRead = false;

  async function* items() {
    yield* [0, 1];
    await new Promise<void>((resolve) => (endSource = resolve));
  }
  async function begin() {
    const work = (_box: unknown, item: number) =>
      new Promise<void>((resolve) => (worked.push(item) > 1 ? (endWork = resolve) : resolve()));
    stage.passes = () => true;
    ends = stage.client.sandboxes.map(items(), work, { concurrency: 2, signal: abort.signal });
    ends.next().catch(() => {});
    await stage.settle();
    stage.passes = () => false;
  }
  function read(how: () => Promise<unknown>) {
    if (!isRead) stage.follow(how());
    isRead = true;
  }
  function readAll() {
    endWork();
    stage.acceptAll();
    read(async () => {
      for await (const _ of ends);
    });
  }

  const interruptions = {
    stop: cue(() => read(() => ends.return(undefined)), "cleaning"),
    error: cue(() => abort.abort(), "undoing"),
  };
  const error = cue(() => ((isStuck = true), stage.refuseRemovals()), "failed");
  return {
    cues: {
      new: { begin: cue(begin, "running") },
      running: { exhausted: cue(() => endSource(), "draining"), ...interruptions },
      draining: { done: cue(readAll, "cleaning", "succeeded"), ...interruptions },
      cleaning: { done: cue(stage.accept, "succeeded"), error },
      undoing: { done: cue(stage.accept, "failed"), error },
    },
    holds: { cleaning: /^sandbox.destroy$/, undoing: /^sandbox.destroy$/ },
    async finish() {
      endSource();
      readAll();
      await stage.settle();
      const fails = isStuck || abort.signal.aborted;
      stage.require((stage.outcome === "rejected") === fails, "It fails only after an error.");
      stage.require(worked.join() === "0,1", "It works on each item once.");
      stage.requireLive(isStuck ? 1 : 0, 0);
    },
  };
});
