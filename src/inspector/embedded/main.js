/** @import { Update } from "../feed.js" */
/** @import { Item, Step } from "./item.js" */
import { connect, saveHistory } from "./connection.js";
import { copyFirstReference, showDetails } from "./details.js";
import { byId, setText } from "./dom.js";
import { FAILED, IN_DOUBT, matching, toggled } from "./filter.js";
import { counted } from "./format.js";
import { Listbox } from "./listbox.js";
import { Model } from "./model.js";
import { itemRow, stepRow } from "./rows.js";

const filter = /** @type {HTMLInputElement} */ (byId("filter"));
const list = new Listbox(byId("resources"), itemRow, chooseItem);
const timeline = new Listbox(byId("timeline"), stepRow, chooseStep);

let model = new Model();
/** @type {Item | undefined} */
let chosen;
/** The `sequence` of the step on show. Undefined follows the latest. @type {number | undefined} */
let pinned;

/** @param {Item} item */
function chooseItem(item) {
  chosen = item;
  pinned = undefined;
  draw();
}

/** @param {Step | undefined} step */
function chooseStep(step) {
  pinned = step === chosen?.steps.at(-1) ? undefined : step?.sequence;
  draw();
}

/** Unknown outcomes come first, then failures, and what has ended last. @param {Item} item */
function rank(item) {
  if (item.doubts.size > 0) return 0;
  if (item.failure) return 1;
  return item.isOver ? 3 : 2;
}

/**
 * @param {string} id
 * @param {number} count
 * @param {string} words
 */
function showCount(id, count, words) {
  setText(id, counted(count, words));
  byId(id).hidden = count === 0;
}

/** @param {Item[]} all */
function showTotals(all) {
  const sandboxes = all.filter(({ kind }) => kind === "sandbox");
  const ended = sandboxes.filter(({ isOver }) => isOver).length;
  const live = sandboxes.length - ended;
  setText("totals", `Sandboxes: ${counted(live, "live")} · ${counted(ended, "ended")}`);
  // One doubt can show on a command and on its sandbox.
  const doubts = all.flatMap(({ doubts, id }) =>
    [...doubts].map(({ transition }) => transition.reference?.submission ?? id),
  );
  showCount("doubts", new Set(doubts).size, "unknown");
  showCount("failures", all.filter(({ failure }) => failure).length, "failed");
}

function draw() {
  const all = [...model.items].sort((a, b) => rank(a) - rank(b));
  const listed = matching(all, filter.value);
  chosen ??= listed[0];
  showTotals(all);
  list.show(listed, chosen ? listed.indexOf(chosen) : -1);
  byId("no-match").hidden = listed.length > 0 || all.length === 0;

  const steps = chosen?.steps ?? [];
  const index = Math.max(
    0,
    steps.findLastIndex(({ sequence }) => sequence <= (pinned ?? Infinity)),
  );
  timeline.show(steps, index);
  byId("latest").ariaPressed = String(pinned === undefined);
  byId("empty").hidden = all.length > 0;
  byId("chosen").hidden = chosen === undefined;
  if (chosen) showDetails(chosen, index);
}

/** @param {Update} update */
function apply({ entries, reset }) {
  if (reset) model = new Model();
  for (const entry of entries) model.add(entry);
  if (chosen && !model.items.has(chosen)) chosen = model.find(chosen.kind, chosen.id);
  draw();
}

/** Moves to the list, and to its first row unless it holds the chosen one. */
function leaveFilter() {
  byId("resources").focus();
  if (!chosen || matching([chosen], filter.value).length === 0) list.move(0);
}

/** @param {string} word */
function toggleFilter(word) {
  filter.value = toggled(filter.value, word);
  draw();
  leaveFilter();
}

/** @type {Readonly<Record<string, () => unknown>>} */
const SHORTCUTS = {
  j: () => list.move(1),
  k: () => list.move(-1),
  ArrowLeft: () => timeline.move(-1),
  ArrowRight: () => timeline.move(1),
  l: () => chooseStep(undefined),
  "/": () => filter.focus(),
  f: () => toggleFilter(FAILED),
  c: copyFirstReference,
};

/** @type {Readonly<Record<string, () => unknown>>} */
const FILTER_KEYS = { Enter: leaveFilter, ArrowDown: leaveFilter };

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  // The arrow keys scroll a chart that has the focus.
  if (event.key.startsWith("Arrow") && document.activeElement?.matches(".canvas")) return;
  const action = (event.target === filter ? FILTER_KEYS : SHORTCUTS)[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

document.addEventListener("keydown", onKey);
filter.addEventListener("input", draw);
byId("doubts").addEventListener("click", () => toggleFilter(IN_DOUBT));
byId("failures").addEventListener("click", () => toggleFilter(FAILED));
byId("save").addEventListener("click", saveHistory);
byId("previous").addEventListener("click", () => timeline.move(-1));
byId("next").addEventListener("click", () => timeline.move(1));
byId("latest").addEventListener("click", () => chooseStep(undefined));
connect(apply);
