// The middle of the page: one item, as it was at one step.
/** @import { Item, Step } from "./item.js" */
import { ChartView } from "./chart.js";
import { byId, element, setChildren } from "./dom.js";
import { pairs } from "./format.js";
import { timeTaken, verdictBadge } from "./rows.js";

const resourceChart = new ChartView(byId("resource-chart"));
const operationChart = new ChartView(byId("operation-chart"));

/** Kept for each step, so that a redraw leaves "Copied" and a selection alone. @type {WeakMap<Step, HTMLElement>} */
const cards = new WeakMap();

/**
 * @param {HTMLElement} reference
 * @param {HTMLElement} button
 */
async function copy(reference, button) {
  try {
    await navigator.clipboard.writeText(reference.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection()?.selectAllChildren(reference);
    button.textContent = "Selected: copy it";
  }
}

/** @param {Step} doubt */
function doubtCard(doubt) {
  const known = cards.get(doubt);
  if (known) return known;
  const { reference, error, program, path } = doubt.transition;
  const what = [reference?.operation, program ?? path].filter(Boolean).join(" of ");
  const text = element("code", "reference", JSON.stringify(reference));
  const button = element("button", "copy", "Copy reference");
  button.addEventListener("click", () => void copy(text, button));
  const title = element("strong", "", `The outcome of this ${what} is unknown.`);
  const card = element(
    "section",
    "doubt",
    element("p", "", title, " Pass this to ", element("code", "", "client.recover()"), "."),
    element("p", "small", error?.message),
    text,
    button,
  );
  card.ariaLabel = "Unknown outcome";
  cards.set(doubt, card);
  return card;
}

/** @param {Step | undefined} step */
function showError(step) {
  const { error } = step?.transition ?? {};
  byId("error").hidden = !error;
  if (!error) return;
  setChildren(
    byId("error"),
    element("strong", "", error.code),
    element("span", "small", `effect: ${error.effect}`),
    element("span", "", error.message),
  );
}

/** @param {Item} item */
function showHeading(item) {
  const { title, id, last, sandbox, labels } = item;
  const ending = last && timeTaken(item) ? [verdictBadge(last.transition)] : [];
  const facts = [timeTaken(item), title === id ? "" : id, sandbox ? `in ${sandbox.id}` : ""];
  setChildren(
    byId("heading"),
    element("h2", "", title),
    ...ending,
    ...facts.filter(Boolean).map((fact) => element("span", "small", fact)),
    ...pairs(labels).map((pair) => element("span", "chip", pair)),
  );
}

/**
 * @param {Item} item
 * @param {number} index
 */
export function showDetails(item, index) {
  const { own, operation, doubts } = item.asOf(index);
  showHeading(item);
  setChildren(byId("doubt-list"), ...doubts.map(doubtCard));
  const step = item.steps[index];
  showError(step?.transition.reference ? undefined : step);
  const isOperation = item.last?.transition.kind === "operation";
  byId("resource-chart").hidden = isOperation;
  if (!isOperation) resourceChart.show(item.kind, own?.transition);
  byId("operation-chart").hidden = !operation;
  if (operation) operationChart.show("operation", operation.transition);
}

export function copyFirstReference() {
  byId("doubt-list").querySelector("button")?.click();
}
