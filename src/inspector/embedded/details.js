// The middle of the page: one resource, as it was at one step.
/** @import { Resource, Step } from "./model.js" */
import { showChart } from "./chart.js";
import { byId, element, setChildren, setText } from "./dom.js";
import { pairs } from "./format.js";

/** @param {Step | undefined} doubt */
function showDoubt(doubt) {
  const { reference, error } = doubt?.transition ?? {};
  byId("doubt").hidden = !reference;
  const text = reference ? JSON.stringify(reference) : "";
  if (text !== byId("reference").textContent) setText("copy", "Copy reference");
  setText("reference", text);
  setText("doubt-cause", error?.message ?? "");
  setText("doubt-title", `The outcome of this ${reference?.operation} is unknown.`);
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

/**
 * @param {Resource} resource
 * @param {number} index
 */
export function showDetails(resource, index) {
  const { own, operation, doubt } = resource.asOf(index);
  const chips = pairs(resource.labels).map((pair) => element("span", "chip", pair));
  setChildren(byId("heading"), element("h2", "", resource.id), ...chips);
  showDoubt(doubt);
  const step = resource.steps[index];
  showError(step === doubt ? undefined : step);
  showChart(byId("resource-chart"), resource.kind, own?.transition);
  byId("operation-chart").hidden = !operation;
  if (operation) showChart(byId("operation-chart"), "operation", operation.transition);
}

export async function copyReference() {
  const reference = byId("reference");
  if (!reference.textContent) return;
  try {
    await navigator.clipboard.writeText(reference.textContent);
    setText("copy", "Copied");
  } catch {
    getSelection()?.selectAllChildren(reference);
    setText("copy", "Selected: copy it");
  }
}
