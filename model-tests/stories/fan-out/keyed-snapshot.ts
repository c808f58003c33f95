import { refused } from "beachside/adapter";
import { cue, storyOf } from "./stage.js";

const EVENTS = ["begin", "done", "error", "found", "retry", "taken"];
const CASES = ["begin done retry done retry done retry done retry done retry"];
const STARTS = 5;

export const keyedSnapshotStory = storyOf("keyed-snapshot", EVENTS, CASES, (stage) => {
  const { provider, accept, refuse } = stage;
  let search: { submission: string; answer(): void; fail(error: Error): void } | undefined;
  let [builds, badStarts] = [0, 0];
  let isBroken = false;
  let isUnclaimed = false;

  function begin() {
    stage.passes = (request) => request === "sandbox.renew";
    provider.onFind = (kind, submission) =>
      kind === "snapshot" && stage.state !== "capturing"
        ? new Promise((answer, fail) => {
            search = { submission, answer, fail };
            stage.alsoHeld = ["snapshot.find"];
          })
        : undefined;
    const build = () => (isBroken ? Promise.reject(new Error("broken")) : (builds += 1));
    stage.follow(stage.client.snapshots.getOrCreate("key", build));
  }
  function answer(error?: Error) {
    stage.alsoHeld = [];
    if (error) search?.fail(error);
    else search?.answer();
  }
  const found = () => (
    provider.add("snapshot", "ready", { submission: search!.submission }),
    answer()
  );
  const unreadable = () => answer(refused("FORBIDDEN", "Not yours."));
  const rivalEnds = () => {
    for (const builder of provider.live("sandbox")) builder.nativeState = "deleted";
    answer();
  };
  /** Whoever else has joined the builder may be using it, so it is left to expire. */
  const leaving = (act: () => unknown) => cue(() => ((isUnclaimed = true), act()), "failed");
  return {
    cues: {
      new: { begin: cue(begin, "finding") },
      finding: {
        found: cue(found, "succeeded"),
        done: cue(answer, "starting"),
        error: cue(unreadable, "failed"),
      },
      starting: {
        done: cue(accept, "claiming"),
        retry: () => (refuse("CAPACITY"), [++badStarts < STARTS ? "finding" : "failed"]),
        error: cue(refuse, "failed"),
      },
      claiming: {
        done: cue(accept, "building"),
        taken: cue(() => refuse("CONFLICT"), "waiting"),
        error: leaving(refuse),
      },
      waiting: { done: cue(rivalEnds, "finding"), error: leaving(unreadable) },
      building: {
        done: cue(answer, "capturing"),
        found: cue(found, "cleaning"),
        error: cue(() => ((isBroken = true), answer()), "undoing"),
      },
      capturing: { done: cue(accept, "cleaning"), error: cue(refuse, "undoing") },
      cleaning: { done: cue(accept, "succeeded") },
      undoing: { done: cue(accept, "failed") },
    },
    holds: {
      finding: /^snapshot.find$/,
      starting: /^sandbox.create$/,
      claiming: /^sandbox.use$/,
      waiting: /^snapshot.find$/,
      building: /^snapshot.find$/,
      capturing: /^snapshot.create$/,
      cleaning: /^sandbox.destroy$/,
      undoing: /^sandbox.destroy$/,
    },
    async finish() {
      const fails = ["undoing", "failed"].includes(stage.state);
      provider.onFind = undefined;
      (stage.state === "waiting" ? rivalEnds : answer)();
      stage.acceptAll();
      await stage.settle();
      await stage.settle();
      stage.require((stage.outcome === "rejected") === fails, "It fails only after an error.");
      stage.require(builds <= 1, "It builds at most once.");
      stage.requireLive(isUnclaimed ? 1 : 0, fails ? 0 : 1);
    },
  };
});
