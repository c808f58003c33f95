// Sorts a stream of transitions into the list's items: resources, commands and file changes.
/** @import { Entry } from "../history.js" */
/** @import { Step } from "./item.js" */
import { Item } from "./item.js";
import { isEnd } from "./outcome.js";

/** Snapshots, volumes and images name their operations after themselves; the rest are a sandbox's. */
const STORED = /^(snapshot|volume|image)(?=\.)/;

/** The operations that get a row of their own, and what it calls them. */
const LISTED = new Map([
  ["exec", "command"],
  ["file", "file"],
]);

/** @param {Step | undefined} step */
function unended(step) {
  return step && isEnd(step.transition) ? undefined : step;
}

export class Model {
  /** In order of appearance. @type {Set<Item>} */
  items = new Set();
  /** By every id that a resource has had. @type {Map<string, Item>} */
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
    // A keyed create has the same submission each time, but may make a different sandbox.
    if (from === null && this.find(owner.kind, owner.id)?.id !== owner.id)
      this.#names.delete(`${owner.kind}:${owner.id}`);
    const resource = this.#resource(owner);
    const before = isOperation ? earlier : unended(resource.last);

    /** @type {Step} */
    const step = { sequence, transition, began: before?.began ?? transition.at };
    if (before) before.next = step;
    resource.add(step, before);
    if (!isOperation) {
      resource.takeAsOwn(step);
      if (transition.resourceId) resource.sandbox = this.find("sandbox", transition.resourceId);
      return;
    }
    this.#operations.set(`${operation}:${id}`, step);
    const listedAs = LISTED.get(operation);
    if (!listedAs) return resource.takeAsRequest(step);
    // A keyed command has the same id each time it is called.
    const call = (before && this.find(listedAs, id)) ?? new Item(listedAs, id);
    this.#names.set(`${listedAs}:${id}`, call);
    this.items.add(call);
    call.sandbox = resource;
    call.add(step, before);
    call.takeAsOwn(step);
  }

  /**
   * A new resource goes by its submission's id until the provider names it.
   * @param {{ kind: string, id: string, formerId: string | undefined }} names
   */
  #resource({ kind, id, formerId }) {
    const former = formerId === undefined ? undefined : this.find(kind, formerId);
    const isRenamed = former !== undefined && former.id === formerId && formerId !== id;
    const resource = this.find(kind, id) ?? (isRenamed ? former : new Item(kind, id));
    if (isRenamed && resource === former) resource.id = id;
    else if (isRenamed) this.#merge(former, resource);
    this.#names.set(`${kind}:${id}`, resource);
    this.items.add(resource);
    return resource;
  }

  /**
   * Joins two rows for a resource that was opened by reference before its create had named it.
   * @param {Item} unnamed
   * @param {Item} named
   */
  #merge(unnamed, named) {
    named.steps = [...unnamed.steps, ...named.steps].sort((a, b) => a.sequence - b.sequence);
    for (const doubt of unnamed.doubts) if (doubt !== unnamed.last) named.doubts.add(doubt);
    if (unnamed.last) unnamed.last.next = named.steps.at(-1);
    this.items.delete(unnamed);
    this.#names.set(`${unnamed.kind}:${unnamed.id}`, named);
  }
}
