/** @import { TransitionEvent } from "../../contract/events.js" */
import { isEnd, isFailure } from "./outcome.js";

/**
 * @typedef {object} Step
 * @property {number} sequence
 * @property {TransitionEvent} transition
 * @property {number} began When its actor was first heard of.
 * @property {Step} [next] The same actor's next step.
 */

/** One row of the list. A resource's timeline includes the steps of its operations. */
export class Item {
  /** @type {Step[]} */
  steps = [];
  /** The last step of its own chart. There is none while only an operation has named it. @type {Step | undefined} */
  last;
  /** Steps into `outcome-unknown` that nothing has followed. @type {Set<Step>} */
  doubts = new Set();
  /** The sandbox that a command, a file change or a process belongs to. @type {Item | undefined} */
  sandbox;
  /** The last step of an operation on it that has no row of its own. @type {Step | undefined} */
  #request;
  /** @type {Readonly<Record<string, string>>} */
  #labels = {};
  /** @type {string | undefined} */
  #title;

  /**
   * @param {string} kind
   * @param {string} id
   */
  constructor(kind, id) {
    this.kind = kind;
    this.id = id;
  }

  /** Its name, program or path, where it has one. */
  get title() {
    return this.#title || this.id;
  }

  /** @returns {Readonly<Record<string, string>>} */
  get labels() {
    return this.sandbox?.labels ?? this.#labels;
  }

  get state() {
    return this.last?.transition.to ?? "not seen";
  }

  /** An operation that ended without the resource ever being seen leaves nothing alive. */
  get isOver() {
    const step = this.last ?? this.steps.at(-1);
    return (step !== undefined && isEnd(step.transition)) || this.sandbox?.state === "deleted";
  }

  /** The step at which it failed, or at which the latest request about it did. */
  get failure() {
    return [this.last, this.#request].find((step) => step && isFailure(step.transition));
  }

  /**
   * @param {Step} step
   * @param {Step | undefined} before The same actor's last step.
   */
  add(step, before) {
    if (before) this.doubts.delete(before);
    this.steps.push(step);
    if (step.transition.to === "outcome-unknown") this.doubts.add(step);
  }

  /** @param {Step} step */
  takeAsOwn(step) {
    const { labels, name, program, path } = step.transition;
    this.last = step;
    this.#labels = labels ?? this.#labels;
    this.#title = name ?? program ?? path ?? this.#title;
  }

  /** @param {Step} step */
  takeAsRequest(step) {
    this.#request = step;
  }

  /**
   * What was true just after the step at `index`.
   * @param {number} index
   */
  asOf(index) {
    const past = this.steps.slice(0, index + 1);
    const now = past.at(-1)?.sequence ?? 0;
    const open = past.filter(
      ({ transition, next }) => transition.reference && (next?.sequence ?? Infinity) > now,
    );
    // A resource and the operation on it report the same doubt.
    const doubts = new Map(open.map((step) => [step.transition.reference?.submission, step]));
    return {
      own: past.findLast(({ transition }) => transition.kind !== "operation"),
      operation: past.findLast(({ transition }) => transition.kind === "operation"),
      doubts: [...doubts.values()],
    };
  }
}
