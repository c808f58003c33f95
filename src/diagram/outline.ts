// Which boxes and arrows stand for a chart. Drawn in full, the sandbox's has over 150 arrows.
import type { AnyStateNode } from "xstate";
import type { ActorKind } from "../contract/states.js";
import { machines } from "../machines/index.js";
import type { Offer } from "../machines/offered.js";

export const KINDS = Object.keys(machines) as ActorKind[];

/** The box around a chart's ordinary life. An arrow to or from it stands for several. */
export const FRAME = "frame";

/** States that nearly all others can reach. They go outside the frame, and get one arrow from it. */
const OUTSIDE_A_RESOURCE = ["deleting", "deleted", "failed", "outcome-unknown"];
const OUTSIDE: Readonly<Record<ActorKind, readonly string[]>> = {
  sandbox: OUTSIDE_A_RESOURCE,
  snapshot: OUTSIDE_A_RESOURCE,
  volume: OUTSIDE_A_RESOURCE,
  image: OUTSIDE_A_RESOURCE,
  process: ["exited", "failed"],
  operation: ["succeeded", "failed"],
  pool: ["closing", "closed", "failed"],
  map: ["undoing", "failed"],
  fork: ["undoing", "failed"],
  "keyed-snapshot": ["undoing", "failed"],
};

export interface Transition {
  readonly from: string;
  readonly event: string;
  readonly to: string;
}

export interface Box {
  readonly state: string;
  /** `passing` states end by themselves. A `group` is drawn around the boxes whose `parent` it is. */
  readonly role: "start" | "settled" | "passing" | "final" | "group";
  readonly parent?: string | undefined;
  /** The states nested in it, where they have no boxes of their own. */
  readonly steps: readonly string[];
  readonly framed: boolean;
  /** Requests that are legal here and leave the state as it is. */
  readonly allows: readonly string[];
}

export interface Arrow {
  readonly from: string;
  readonly to: string;
  /** Empty where the provider only reports the state that the arrow points at. */
  readonly label: string;
  readonly isRequest: boolean;
  /** It also stands for the reports that lead back to where the request began. */
  readonly isRoundTrip: boolean;
  readonly standsFor: readonly Transition[];
}

export interface Outline {
  readonly boxes: readonly Box[];
  readonly arrows: readonly Arrow[];
  /** What the arrows leave out, in words. */
  readonly notes: readonly string[];
}

interface Rule extends Omit<Transition, "to"> {
  readonly to: string | undefined;
  readonly guarded: boolean;
  readonly performs: boolean;
}

/** Nested states that say no more than the state around them. */
const PLAIN = ["observed", "unexplained", "idle"];

/** Requests that move a chart without anything being sent. */
const LOCAL_REQUESTS = [
  "prepare",
  "recover",
  "recover.unsent",
  "disconnect",
  "reopen",
  "begin",
  "close",
  "stop",
];

function rulesOf(node: AnyStateNode): Rule[] {
  const own = [...node.transitions.values()]
    .flat()
    .map(({ eventType, target, guard, actions }) => ({
      from: node.path[0] ?? node.key,
      event: String(eventType),
      to: target?.[0]?.path[0],
      guarded: guard !== undefined,
      performs:
        actions.includes("allow") ||
        /^(sending|terminating|starting)$/.test(target?.[0]?.key ?? ""),
    }));
  const nested = node.parent ? Object.values(node.states).flatMap(rulesOf) : [];
  return [...own, ...nested].filter(({ from, to }) => from !== to);
}

function boxOf(node: AnyStateNode, outside: readonly string[]): Box {
  const rules = rulesOf(node);
  const isPassing = node.tags.includes("passing") || rules.some(({ event }) => event === "lost");
  let role: Box["role"] = isPassing ? "passing" : "settled";
  if (node.key === "new") role = "start";
  if (node.tags.includes("over")) role = "final";
  const isAllowed = ({ to, performs }: Rule): boolean => !to && performs && role !== "final";
  const allows = rules.filter(isAllowed).map(({ event }) => event);
  const steps =
    role === "start" ? [] : Object.keys(node.states).filter((step) => !PLAIN.includes(step));
  return { state: node.key, role, framed: !outside.includes(node.key), allows, steps };
}

/** One arrow for all the transitions that have the same two ends in the picture. */
function fold(rules: readonly (Rule & Transition)[], outside: readonly string[]): Arrow[] {
  const groups = new Map<string, (Rule & Transition)[]>();
  const end = (state: string, other: string): string =>
    !outside.includes(state) && outside.includes(other) ? FRAME : state;
  for (const rule of rules) {
    const ends = `${end(rule.from, rule.to)} ${end(rule.to, rule.from)}`;
    groups.set(ends, [...(groups.get(ends) ?? []), rule]);
  }
  return [...groups].map(([ends, group]) => {
    const [from = "", to = ""] = ends.split(" ");
    const named = group.filter(({ event }) => event !== `seen.${to}` && event !== to);
    // A name on an arrow that also stands for plain reports would mislead.
    const events = named.length < group.length ? [] : named.map(({ event }) => event);
    const isReport = events.length > 0 && events.every((event) => event.startsWith("seen."));
    return {
      from,
      to,
      label: isReport ? "evidence" : [...new Set(events)].join(", "),
      isRequest: group.some(({ performs, event }) => performs || LOCAL_REQUESTS.includes(event)),
      isRoundTrip: false,
      standsFor: group.map((rule) => ({ from: rule.from, event: rule.event, to: rule.to })),
    };
  });
}

/** A request and the plain report that ends it where it began become one arrow with two heads. */
function joinRoundTrips(arrows: readonly Arrow[]): Arrow[] {
  const undoes = (back: Arrow, out: Arrow): boolean =>
    out.isRequest && !back.label && back.from === out.to && back.to === out.from;
  return arrows
    .filter((arrow) => !arrows.some((out) => undoes(arrow, out)))
    .map((arrow) => {
      const back = arrows.find((other) => undoes(other, arrow));
      if (!back) return arrow;
      return { ...arrow, isRoundTrip: true, standsFor: [...arrow.standsFor, ...back.standsFor] };
    });
}

/**
 * A report is followed from any state, but drawn only if it ends the resource, leaves
 * `outcome-unknown`, or is the only way into a state.
 */
function isTelling({ state, role, framed }: Box, to: string, outside: readonly string[]): boolean {
  if (!framed) return state === "outcome-unknown" && !outside.includes(to);
  if ([state, to].sort().join() === "ready,unavailable") return true;
  return role !== "start" && ["failed", "exited", "deleted"].includes(to);
}

export function outlineOf(kind: ActorKind): Outline {
  const { root } = machines[kind];
  const outside = OUTSIDE[kind];
  const nodes = Object.values(root.states);
  const boxes = nodes.map((node) => boxOf(node, outside));
  const own = nodes.flatMap(rulesOf);
  const fromAnywhere = rulesOf(root);

  const isUndo = ({ event, guarded }: Rule): boolean => event === "refused" && guarded;
  // Outside a resource's frame, only arrows to `deleting` and `deleted` are drawn.
  const isClutter = ({ from, to = "" }: Rule): boolean =>
    outside === OUTSIDE_A_RESOURCE &&
    outside.includes(from) &&
    outside.includes(to) &&
    !to.startsWith("delet");
  const followed = boxes.flatMap((box) =>
    fromAnywhere
      .filter(({ to = "" }) => isTelling(box, to, outside))
      .map((rule) => ({ ...rule, from: box.state })),
  );
  // A timeout leads to the same state as a lost reply, so it needs no arrow.
  const isTwin = ({ event }: Rule): boolean => event === "timeout" && kind !== "operation";
  const drawn = [...own, ...followed].filter(
    (rule): rule is Rule & Transition =>
      rule.to !== undefined &&
      rule.event !== "seen.*" &&
      !isTwin(rule) &&
      !isUndo(rule) &&
      !isClutter(rule),
  );

  const followsAll = fromAnywhere.length === nodes.length - 1;
  const notes = [
    "An arrow at the frame stands for several, one for each state inside that has it.",
    ...(own.some(isUndo) ? ["A refused request goes back to the state it left."] : []),
    ...(followsAll ? ["A change made from outside is followed, whatever the state."] : []),
  ];
  return { boxes, arrows: joinRoundTrips(fold(drawn, outside)), notes };
}

/** Without an offer, the whole chart is there. */
export function hasBox(offer: Offer | undefined, { state, role }: Box): boolean {
  return !offer || role === "start" || offer.states.includes(state);
}

export function hasArrow(offer: Offer | undefined, arrow: Arrow): boolean {
  if (!offer) return true;
  const outward = arrow.standsFor.filter(({ from }) => from !== arrow.to);
  return outward.some(
    ({ from, event, to }) => offer.allows(from, event) && offer.states.includes(to),
  );
}

/** The requests that leave a box's state as it is, as one line of text. */
export function allowedIn(offer: Offer | undefined, { state, allows }: Box): string {
  return allows.filter((event) => offer?.allows(state, event) ?? true).join(", ");
}
