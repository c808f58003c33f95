/** @import { Resource, Step } from "./model.js" */
import { badge, element } from "./dom.js";
import { clock, duration, pairs } from "./format.js";
import { isEnd } from "./model.js";

/** @param {...Node} parts */
function line(...parts) {
  return element("div", "", ...parts);
}

/** @param {Resource} resource */
export function resourceRow({ kind, id, state, labels, sandboxId, doubts, isOver }) {
  const about = [sandboxId ? `${kind} in ${sandboxId}` : kind, ...pairs(labels)].join(" · ");
  const hidesDoubt = doubts.size > 0 && state !== "outcome-unknown";
  const warning = hidesDoubt ? element("span", "warning", "unknown outcome · ") : undefined;
  const row = element(
    "div",
    "row",
    line(element("span", "id", id), badge(state)),
    line(element("span", "small", warning, about)),
  );
  row.title = `${id}\n${about}`;
  row.classList.toggle("in-doubt", doubts.size > 0);
  row.classList.toggle("over", isOver);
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
  const { kind, operation, to, event, at, error } = step.transition;
  const row = element(
    "div",
    operation ? "row operation" : "row",
    line(
      element("span", "", element("span", "actor", operation ?? kind), " ", badge(to)),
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
