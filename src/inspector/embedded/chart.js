// Lights a state, and the transition that led to it, in the pictures that came with the page.
/** @import { TransitionEvent } from "../../contract/events.js" */
import { badge, byId, element } from "./dom.js";

/**
 * @param {SVGSVGElement} svg
 * @param {string} state
 */
function boxOf(svg, state) {
  return /** @type {SVGGElement} */ (svg.querySelector(`[data-state="${state}"]`));
}

/**
 * The pictures leave out refusals and changes made from outside, so these get a curve of their own.
 * @param {SVGSVGElement} svg
 * @param {SVGGElement} from
 * @param {SVGGElement} to
 */
function drawDetour(svg, from, to) {
  const [start, end] = [from.getBBox(), to.getBBox()];
  const [x1, x2] = [start.x + start.width / 2, end.x + end.width / 2];
  const [y1, y2] = [start.y + start.height, end.y + end.height];
  const low = Math.max(y1, y2) + 55;
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.classList.add("detour", "lit");
  const head = `M${x2 - 5} ${y2 + 9}L${x2} ${y2}l5 9`;
  path.setAttribute("d", `M${x1} ${y1}C${x1} ${low} ${x2} ${low} ${x2} ${y2 + 16}V${y2}${head}`);
  svg.append(path);
}

/**
 * @param {SVGSVGElement} svg
 * @param {TransitionEvent} transition
 */
function light(svg, { from, to }) {
  const [left, entered] = [boxOf(svg, from ?? "new"), boxOf(svg, to)];
  left.classList.add("left");
  entered.classList.add("lit");
  const arrow = svg.querySelector(`[data-transitions~="${from ?? "new"}:${to}"]`);
  if (arrow) arrow.classList.add("lit");
  else drawDetour(svg, left, entered);
}

/** @type {WeakMap<HTMLElement, TransitionEvent>} */
const shown = new WeakMap();

/**
 * @param {HTMLElement} figure
 * @param {string} kind
 * @param {TransitionEvent | undefined} transition Nothing is lit without one.
 */
export function showChart(figure, kind, transition) {
  if (transition && shown.get(figure) === transition) return;
  const template = /** @type {HTMLTemplateElement} */ (byId(`chart-${kind}`));
  const svg = /** @type {SVGSVGElement} */ (document.importNode(template.content, true).firstChild);
  const caption = element(
    "figcaption",
    "",
    element("b", "", transition?.operation ? `${transition.operation} operation` : kind),
  );
  figure.replaceChildren(caption, svg);
  shown.delete(figure);
  if (!transition) return;
  const { from, to, event } = transition;
  caption.append(...(from ? [badge(from), "→"] : []), badge(to), "on", element("code", "", event));
  light(svg, transition);
  shown.set(figure, transition);
}
