// Sorts a stream of transitions into resources, each with a timeline that includes its operations.
/** @import { TransitionEvent } from "../../contract/events.js" */
/** @import { Entry } from "../history.js" */

/**
 * @typedef {object} Step
 * @property {number} sequence
 * @property {TransitionEvent} transition
 * @property {number} began When its actor was first heard of.
 * @property {Step} [next] The same actor's next step.
 */

/** Snapshots, volumes and images name their operations after themselves; the rest are a sandbox's. */
const STORED = /^(snapshot|volume|image)(?=\.)/;
const ENDS = new Set(["deleted", "exited", "succeeded"]);

/** @param {TransitionEvent} transition */
export function isEnd({ kind, to }) {
  return ENDS.has(to) || (to === "failed" && (kind === "operation" || kind === "process"));
}

/** @param {Step | undefined} step */
function unended(step) {
  return step && isEnd(step.transition) ? undefined : step;
}

export class Resource {
  /** @type {Step[]} */
  steps = [];
  /** The last step of its own chart. There is none while only an operation has named it. @type {Step | undefined} */
  last;
  /** Steps into `outcome-unknown` that nothing has followed. @type {Set<Step>} */
  doubts = new Set();
  /** @type {Readonly<Record<string, string>>} */
  labels = {};
  /** @type {string | undefined} */
  sandboxId;

  /**
   * @param {string} kind
   * @param {string} id
   */
  constructor(kind, id) {
    this.kind = kind;
    this.id = id;
  }

  get state() {
    return this.last?.transition.to ?? "not seen";
  }

  /** An operation that ended without the resource ever being seen leaves nothing alive. */
  get isOver() {
    const step = this.last ?? this.steps.at(-1);
    return step !== undefined && isEnd(step.transition);
  }

  /**
   * What was true just after the step at `index`.
   * @param {number} index
   */
  asOf(index) {
    const past = this.steps.slice(0, index + 1);
    const now = past.at(-1)?.sequence ?? 0;
    return {
      own: past.findLast(({ transition }) => transition.kind !== "operation"),
      operation: past.findLast(({ transition }) => transition.kind === "operation"),
      doubt: past.findLast(
        ({ transition, next }) => transition.reference && (next?.sequence ?? Infinity) > now,
      ),
    };
  }
}

export class Model {
  /** In order of appearance. @type {Set<Resource>} */
  resources = new Set();
  /** By every id that a resource has had. @type {Map<string, Resource>} */
  #names = new Map();
  /** Each operation's last step. @type {Map<string, Step>} */
  #operations = new Map();

  /**
   * @param {string} kind
   * @param {string} id
   */
  find(kind, id) {
    return this.#names.get(`${kind}:${id}`);
  }

  /** @param {Entry} entry */
  add({ sequence, transition }) {
    const { kind, id, operation = "", resourceId = id, previousId, from } = transition;
    const isOperation = kind === "operation";
    const earlier = unended(this.#operations.get(`${operation}:${id}`));
    const owner = isOperation
      ? {
          kind: STORED.exec(operation)?.[0] ?? "sandbox",
          id: resourceId,
          formerId: earlier?.transition.resourceId,
        }
      : { kind, id, formerId: previousId };
    // A keyed create has the same submission each time, but the sandbox it makes is another.
    if (from === null && this.find(owner.kind, owner.id)?.id !== owner.id)
      this.#names.delete(`${owner.kind}:${owner.id}`);
    const resource = this.#resource(owner);
    const before = isOperation ? earlier : unended(resource.last);

    /** @type {Step} */
    const step = { sequence, transition, began: before?.began ?? transition.at };
    if (before) {
      before.next = step;
      resource.doubts.delete(before);
    }
    resource.steps.push(step);
    if (transition.to === "outcome-unknown") resource.doubts.add(step);
    if (isOperation) {
      this.#operations.set(`${operation}:${id}`, step);
    } else {
      resource.last = step;
      resource.labels = transition.labels ?? resource.labels;
      resource.sandboxId = transition.resourceId;
    }
  }

  /**
   * A new resource goes by its submission's id until the provider names it.
   * @param {{ kind: string, id: string, formerId: string | undefined }} names
   */
  #resource({ kind, id, formerId }) {
    const former = formerId === undefined ? undefined : this.find(kind, formerId);
    const isRenamed = former !== undefined && former.id === formerId && formerId !== id;
    const resource = this.find(kind, id) ?? (isRenamed ? former : new Resource(kind, id));
    if (isRenamed && resource === former) resource.id = id;
    else if (isRenamed) this.#merge(former, resource);
    this.#names.set(`${kind}:${id}`, resource);
    this.resources.add(resource);
    return resource;
  }

  /**
   * The client had opened it by reference before it learnt what its own create had made.
   * @param {Resource} unnamed
   * @param {Resource} named
   */
  #merge(unnamed, named) {
    named.steps = [...unnamed.steps, ...named.steps].sort((a, b) => a.sequence - b.sequence);
    for (const doubt of unnamed.doubts) if (doubt !== unnamed.last) named.doubts.add(doubt);
    if (unnamed.last) unnamed.last.next = named.steps.at(-1);
    this.resources.delete(unnamed);
    this.#names.set(`${unnamed.kind}:${unnamed.id}`, named);
  }
}
