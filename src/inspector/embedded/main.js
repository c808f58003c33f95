/** @import { Update } from "../feed.js" */
/** @import { Resource, Step } from "./model.js" */
import { copyReference, showDetails } from "./details.js";
import { byId, setText } from "./dom.js";
import { pairs } from "./format.js";
import { Listbox } from "./listbox.js";
import { Model } from "./model.js";
import { resourceRow, stepRow } from "./rows.js";

const filter = /** @type {HTMLInputElement} */ (byId("filter"));
const resources = new Listbox(byId("resources"), resourceRow, chooseResource);
const timeline = new Listbox(byId("timeline"), stepRow, chooseStep);

let model = new Model();
/** @type {Resource | undefined} */
let chosen;
/** The `sequence` of the step on show. Undefined follows the latest. @type {number | undefined} */
let pinned;

/** @param {Resource} resource */
function chooseResource(resource) {
  chosen = resource;
  pinned = undefined;
  draw();
}

/** @param {Step | undefined} step */
function chooseStep(step) {
  pinned = step === chosen?.steps.at(-1) ? undefined : step?.sequence;
  draw();
}

/** Unknown outcomes come first, and what has ended last. @param {Resource} resource */
function rank({ doubts, isOver }) {
  if (doubts.size > 0) return 0;
  return isOver ? 2 : 1;
}

/** @param {Resource[]} all */
function matching(all) {
  const words = filter.value.normalize().toLowerCase().match(/\S+/g);
  if (!words) return all;
  return all.filter(({ kind, id, state, labels, sandboxId, doubts }) => {
    const terms = [
      kind,
      id,
      state,
      sandboxId,
      ...pairs(labels),
      doubts.size > 0 ? "outcome-unknown" : "",
    ];
    const text = terms.join(" ").normalize().toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** @param {Resource[]} all */
function showTotals(all) {
  const ended = all.filter(({ isOver }) => isOver).length;
  const inDoubt = all.filter(({ doubts }) => doubts.size > 0).length;
  setText(
    "totals",
    `${(all.length - ended).toLocaleString()} live · ${ended.toLocaleString()} ended`,
  );
  setText("doubts", `${inDoubt.toLocaleString()} unknown`);
  byId("doubts").hidden = inDoubt === 0;
}

function draw() {
  const all = [...model.resources].sort((a, b) => rank(a) - rank(b));
  const listed = matching(all);
  chosen ??= listed[0];
  showTotals(all);
  resources.show(listed, chosen ? listed.indexOf(chosen) : -1);

  const steps = chosen?.steps ?? [];
  const index = Math.max(
    0,
    steps.findLastIndex(({ sequence }) => sequence <= (pinned ?? Infinity)),
  );
  timeline.show(steps, index);
  byId("latest").ariaPressed = String(pinned === undefined);
  byId("empty").hidden = chosen !== undefined;
  byId("chosen").hidden = chosen === undefined;
  if (chosen) showDetails(chosen, index);
}

/** @param {Update} update */
function apply({ entries, reset }) {
  if (reset) {
    model = new Model();
    setText("source", reset.name);
    showConnection(reset.isLive ? "live" : "saved");
    setText(
      "dropped",
      reset.dropped > 0 ? `${reset.dropped.toLocaleString()} older transitions were dropped` : "",
    );
  }
  for (const entry of entries) model.add(entry);
  if (chosen && !model.resources.has(chosen)) chosen = model.find(chosen.kind, chosen.id);
  draw();
}

/** @param {"live" | "saved" | "disconnected"} connection */
function showConnection(connection) {
  setText("connection", connection);
  byId("connection").className = connection;
}

/** @param {string} text */
function search(text) {
  filter.value = text;
  const [first] = matching([...model.resources]);
  if (first) chooseResource(first);
  else draw();
}

/** @type {Readonly<Record<string, () => unknown>>} */
const SHORTCUTS = {
  j: () => resources.move(1),
  k: () => resources.move(-1),
  ArrowLeft: () => timeline.move(-1),
  ArrowRight: () => timeline.move(1),
  l: () => chooseStep(undefined),
  "/": () => filter.focus(),
  c: copyReference,
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const leaveFilter = ["Enter", "ArrowDown"].includes(event.key)
    ? () => byId("resources").focus()
    : undefined;
  const action = event.target === filter ? leaveFilter : SHORTCUTS[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

document.addEventListener("keydown", onKey);
filter.addEventListener("input", () => search(filter.value));
byId("doubts").addEventListener("click", () =>
  search(filter.value === "outcome-unknown" ? "" : "outcome-unknown"),
);
byId("previous").addEventListener("click", () => timeline.move(-1));
byId("next").addEventListener("click", () => timeline.move(1));
byId("latest").addEventListener("click", () => chooseStep(undefined));
byId("copy").addEventListener("click", () => void copyReference());

const events = new EventSource("events");
events.addEventListener("message", (/** @type {MessageEvent<string>} */ { data }) => {
  /** @type {unknown} */
  const update = JSON.parse(data);
  apply(/** @type {Update} */ (update));
});
events.addEventListener("error", () => showConnection("disconnected"));
