import { cue, storyOf } from "./stage.js";

const CASES = ["begin done error done", "begin done error error", "begin done done error error"];

export const forkStory = storyOf("fork", ["begin", "done", "error"], CASES, (stage) => {
  const { provider, accept, refuse } = stage;
  let isStuck = false;
  async function begin() {
    const source = provider.reference(provider.add("sandbox", "running"));
    stage.follow((await stage.client.sandboxes.get(source)).fork());
  }
  return {
    cues: {
      new: { begin: cue(begin, "capturing") },
      capturing: { done: cue(accept, "restoring"), error: cue(refuse, "undoing", "failed") },
      restoring: { done: cue(accept, "cleaning"), error: cue(refuse, "undoing") },
      cleaning: { done: cue(accept, "succeeded"), error: cue(refuse, "undoing") },
      undoing: {
        done: cue(() => stage.acceptAll(), "failed"),
        error: cue(() => ((isStuck = true), stage.refuseRemovals()), "failed"),
      },
    },
    holds: {
      capturing: /^snapshot.create$/,
      restoring: /^sandbox.restore$/,
      cleaning: /^snapshot.delete$/,
      undoing: /^(sandbox.destroy|snapshot.delete)$/,
    },
    async finish() {
      const fails = ["undoing", "failed"].includes(stage.state);
      stage.acceptAll();
      await stage.settle();
      stage.require((stage.outcome === "rejected") === fails, "It fails only after an error.");
      if (!isStuck) stage.requireLive(fails ? 1 : 2, 0);
    },
  };
});
