/** @import { Item } from "./item.js" */
import { pairs } from "./format.js";
import { verdict } from "./outcome.js";

export const FAILED = "failed";
export const IN_DOUBT = "outcome-unknown";

/** Quotes keep spaces in a word. @param {string} text */
function wordsOf(text) {
  const words = text.normalize().match(/(?:"[^"]*"?|[^\s"])+/g) ?? [];
  return words.map((word) => word.replaceAll('"', ""));
}

/** @param {Item} item */
function textOf(item) {
  const { kind, id, title, state, last, sandbox, labels } = item;
  const terms = [
    kind,
    id,
    title,
    state,
    last && verdict(last.transition),
    last?.transition.program,
  ];
  const code = item.failure?.transition.error?.code;
  return [...terms, code, sandbox?.id, ...pairs(labels)].join("\n").normalize().toLowerCase();
}

/**
 * @param {Item} item
 * @param {string} word
 */
function matches(item, word) {
  if (word.toLowerCase() === FAILED) return item.failure !== undefined;
  if (word.toLowerCase() === IN_DOUBT) return item.doubts.size > 0;
  if (!word.includes("=")) return textOf(item).includes(word.toLowerCase());
  const isAnyValue = word.indexOf("=") === word.length - 1;
  return pairs(item.labels)
    .map((pair) => pair.normalize())
    .some((pair) => (isAnyValue ? pair.startsWith(word) : pair === word));
}

/**
 * The items that match every word.
 * @param {Item[]} items
 * @param {string} text
 */
export function matching(items, text) {
  const words = wordsOf(text);
  return items.filter((item) => words.every((word) => matches(item, word)));
}

/**
 * The filter with this word added, or taken out if it is there.
 * @param {string} text
 * @param {string} word
 */
export function toggled(text, word) {
  const words = text.split(" ").filter(Boolean);
  const others = words.filter((other) => other !== word);
  return (others.length < words.length ? others : [...words, word]).join(" ");
}
