// The operation chart with its nested states, which show what happens after a lost reply.
import type { AnyStateNode } from "xstate";
import { machines } from "../machines/index.js";
import type { Arrow, Box, Outline } from "./outline.js";

const START = "new.made";
const SENDS = ["submit", "absent.repeatable", "absent.barrable", "refused.barrable"];
const CALLS = ["queue", "prepare", "recover", "recover.unsent", "wait"];

const nameOf = ({ path }: AnyStateNode): string => path.join(".");
const below = (node: AnyStateNode): AnyStateNode[] =>
  Object.values(node.states).flatMap((child) => [child, ...below(child)]);

/** Drawn from every state that has them, these would hide the rest. The notes say them instead. */
function isNoted(from: string, event: string): boolean {
  if (["succeeded", "failed"].includes(event)) return from !== "accepted";
  return ["advanced", "abandon", "withdraw"].includes(event);
}

function boxOf(node: AnyStateNode): Box {
  const state = nameOf(node);
  const rests = ["idle", "givenUp"].includes(node.key);
  let role: Box["role"] = rests ? "settled" : "passing";
  if (node.type === "compound") role = "group";
  if (node.type === "final") role = "final";
  if (state === START) role = "start";
  const parent = node.path.length > 1 && role !== "start" ? node.path[0] : undefined;
  return { state, role, parent, framed: false, allows: [], steps: [] };
}

export function operationSteps(): Outline {
  const nodes = below(machines.operation.root).filter(({ key }) => key !== "withdrawn");
  const arrows = new Map<string, Arrow>();
  for (const node of nodes) {
    for (const { eventType, target: [end] = [] } of [...node.transitions.values()].flat()) {
      const [from, event] = [nameOf(node), String(eventType)];
      if (!end || isNoted(from, event)) continue;
      const to = nameOf(end.initial.target[0] ?? end);
      const standsFor = [...(arrows.get(`${from} ${to}`)?.standsFor ?? []), { from, event, to }];
      const label = standsFor.map((one) => one.event.replace(".*", "")).join(", ");
      const isRequest = [...SENDS, ...CALLS].includes(event);
      arrows.set(`${from} ${to}`, { from, to, label, isRequest, isRoundTrip: false, standsFor });
    }
  }
  const notes = [
    "Any reply or read can end it as succeeded or failed, or advance it to prepared for its next stage.",
    "If its last caller leaves before anything is sent, nothing is. After that, it is only not sent again.",
    "absent: a read found no trace. repeatable: a duplicate is refused, or harmless.",
    "barrable: its identity can be taken, so that it never takes effect.",
    "insisted: a refusal that is waited out even if the caller has left, as a destroy's is.",
  ];
  return { boxes: nodes.map(boxOf), arrows: [...arrows.values()], notes };
}
