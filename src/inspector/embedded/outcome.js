// What one transition says about how something ended.
/** @import { TransitionEvent } from "../../contract/events.js" */

const ENDS = new Set(["deleted", "exited", "succeeded", "closed"]);
const KEPT_BY_PROVIDER = new Set(["sandbox", "snapshot", "volume", "image"]);

/** A failed resource is still there, unless the provider refused to make it. @param {TransitionEvent} transition */
export function isEnd({ kind, to, error, from }) {
  if (to !== "failed") return ENDS.has(to);
  const wasNeverMade = error?.effect === "none" && (from === "creating" || from === "restoring");
  return !KEPT_BY_PROVIDER.has(kind) || wasNeverMade;
}

/** @param {TransitionEvent} transition */
export function isFailure({ from, to, exitCode, signal, timedOut }) {
  if (to === "failed" || timedOut) return true;
  const wasAskedToEnd = from === "terminating";
  return ENDS.has(to) && !wasAskedToEnd && Boolean(exitCode || signal);
}

/** The state, or for a command that has ended, how. @param {TransitionEvent} transition */
export function verdict(transition) {
  const { to, exitCode, signal, timedOut } = transition;
  if (!isEnd(transition)) return to;
  if (timedOut) return "timed out";
  return signal ?? (typeof exitCode === "number" ? `exit ${exitCode}` : to);
}
