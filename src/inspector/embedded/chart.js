// Lights a state, and the transition that led to it, in the pictures that came with the page.
/** @import { TransitionEvent } from "../../contract/events.js" */
import { badge, byId, element } from "./dom.js";

/** @param {string} templateId */
function copyOf(templateId) {
  return document.importNode(/** @type {HTMLTemplateElement} */ (byId(templateId)).content, true);
}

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

const ZOOM_STEP = 1.25;

/** One statechart on the page, which folds and zooms. */
export class ChartView {
  #caption;
  #canvas;
  /** @type {TransitionEvent | undefined} */
  #shown;

  /** @param {HTMLElement} root */
  constructor(root) {
    root.append(copyOf("chart-frame"));
    this.#caption = /** @type {HTMLElement} */ (root.querySelector(".caption"));
    this.#canvas = /** @type {HTMLElement} */ (root.querySelector(".canvas"));
    for (const button of root.querySelectorAll("button"))
      button.addEventListener("click", () => this.#zoom(button.dataset.zoom));
    new ResizeObserver(() => this.#revealLit()).observe(this.#canvas);
  }

  /**
   * @param {string} kind
   * @param {TransitionEvent | undefined} transition Nothing is lit without one.
   */
  show(kind, transition) {
    if (transition && this.#shown === transition) return;
    this.#shown = transition;
    const svg = /** @type {SVGSVGElement} */ (copyOf(`chart-${kind}`).firstChild);
    svg.style.setProperty("--natural", `${svg.width.baseVal.value}px`);
    this.#canvas.replaceChildren(svg);
    const title = transition?.operation ? `${transition.operation} operation` : kind;
    this.#caption.replaceChildren(element("b", "", title));
    if (!transition) return;
    const { from, to, step, event } = transition;
    const entered = badge(to, step ? `${to}: ${step}` : to);
    const left = from ? [badge(from), "→"] : [];
    this.#caption.append(...left, entered, "on", element("code", "", event));
    light(svg, transition);
    this.#revealLit();
  }

  /** @param {string | undefined} direction */
  #zoom(direction) {
    const width = this.#canvas.firstElementChild?.getBoundingClientRect().width ?? 0;
    const factor = direction === "in" ? ZOOM_STEP : 1 / ZOOM_STEP;
    this.#canvas.style.setProperty(
      "--zoomed",
      direction === "fit" ? "100%" : `${width * factor}px`,
    );
    this.#revealLit();
  }

  #revealLit() {
    const lit = this.#canvas.querySelector(".state.lit")?.getBoundingClientRect();
    const view = this.#canvas.getBoundingClientRect();
    if (lit) this.#canvas.scrollLeft += (lit.left + lit.right - view.left - view.right) / 2;
  }
}
