/** @import { TransitionEvent } from "../../contract/events.js" */
/** @import { Item, Step } from "./item.js" */
import { badge, element } from "./dom.js";
import { clock, duration, pairs } from "./format.js";
import { isEnd, isFailure, verdict } from "./outcome.js";

/** @param {...(Node | undefined)} parts */
function line(...parts) {
  return element("div", "", ...parts);
}

/** @param {TransitionEvent} transition */
export function verdictBadge(transition) {
  return badge(isFailure(transition) ? "failed" : transition.to, verdict(transition));
}

/** How long a command, a process or a file change took, once it has ended. @param {Item} item */
export function timeTaken({ last }) {
  const hasEnded = last?.transition.resourceId !== undefined && isEnd(last.transition);
  return hasEnded ? duration(last.transition.at - last.began) : "";
}

/** What the row's badge does not show. @param {Item} item */
function warningOf({ doubts, state, failure, last }) {
  if (doubts.size > 0 && state !== "outcome-unknown")
    return element("span", "warning", "unknown outcome · ");
  if (failure && failure !== last)
    return element("span", "code", `${failure.transition.operation} failed · `);
  return undefined;
}

/** @param {Item} item */
export function itemRow(item) {
  const { kind, id, title, state, last, labels, sandbox, doubts } = item;
  const about = [kind, ...pairs(labels), ...(sandbox ? [`in ${sandbox.id}`] : [])].join(" · ");
  const row = element(
    "div",
    "row",
    line(element("span", "id", title), last ? verdictBadge(last.transition) : badge(state)),
    line(
      element("span", "small", warningOf(item), about),
      element("span", "lasted", timeTaken(item)),
    ),
  );
  row.title = [...new Set([title, id, about])].join("\n");
  row.classList.toggle("in-doubt", doubts.size > 0);
  row.classList.toggle("failed", item.failure !== undefined);
  row.classList.toggle("over", item.isOver);
  return row;
}

/**
 * How long the state lasted, or for an end, how long it all took.
 * @param {Step} step
 */
function lasted({ transition, next, began }) {
  if (next) return duration(next.transition.at - transition.at);
  return isEnd(transition) ? `${duration(transition.at - began)} in all` : "";
}

/** @param {Step} step */
export function stepRow(step) {
  const { kind, operation, program, event, at, error } = step.transition;
  const actor = element("span", "actor", program ?? operation ?? kind);
  const row = element(
    "div",
    operation ? "row operation" : "row",
    line(
      element("span", "what", actor, " ", verdictBadge(step.transition)),
      element("span", "lasted", lasted(step)),
    ),
    line(
      element("span", "small", `on ${event}`, error && element("span", "code", ` ${error.code}`)),
      element("time", "small", clock(at)),
    ),
  );
  row.title = error?.message ?? "";
  return row;
}
