import type { Offer } from "../machines/offered.js";
import {
  allowedIn,
  type Arrow,
  type Box,
  FRAME,
  hasArrow,
  hasBox,
  type Outline,
} from "./outline.js";

function idOf(state: string): string {
  return state === "new" ? "[*]" : state.replaceAll("-", "_");
}

function declare(box: Box, offer: Offer | undefined): string[] {
  const lines = box.role === "start" ? [] : [box.state, allowedIn(offer, box)];
  return lines.filter(Boolean).map((line) => `${idOf(box.state)}: ${line}`);
}

function connect({ from, to, label, isRoundTrip }: Arrow): string[] {
  const outward = `${idOf(from)} --> ${idOf(to)}${label && `: ${label}`}`;
  return isRoundTrip ? [outward, `${idOf(to)} --> ${idOf(from)}`] : [outward];
}

/** A Mermaid state diagram. What the offer lacks is left out. */
export function mermaid(title: string, outline: Outline, offer?: Offer): string {
  const boxes = outline.boxes.filter((box) => hasBox(offer, box));
  const isFramed = (state: string): boolean =>
    boxes.some((box) => box.state === state && box.framed);
  const part = (inside: boolean): string[] => [
    ...boxes.filter(({ framed }) => framed === inside).flatMap((box) => declare(box, offer)),
    ...outline.arrows
      .filter((arrow) => hasArrow(offer, arrow) && isFramed(arrow.from) === inside)
      .flatMap(connect),
  ];
  const indent = (lines: string[]): string[] => lines.map((line) => `  ${line}`);
  const body = [
    `state "life" as ${FRAME} {`,
    ...indent(["direction LR", ...part(true)]),
    "}",
    ...part(false),
    ...boxes.filter(({ role }) => role === "final").map(({ state }) => `${idOf(state)} --> [*]`),
    ...outline.notes.map((note) => `%% ${note}`),
  ];
  const heading = ["---", `title: ${JSON.stringify(title)}`, "---", "stateDiagram-v2"];
  return `${[...heading, ...indent(body)].join("\n")}\n`;
}
