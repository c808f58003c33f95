import type { Offer } from "../machines/offered.js";
import { stepsIn, titleOf } from "./layout.js";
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
  return state.replaceAll(/[-.]/g, "_");
}

function declare(box: Box, offer: Offer | undefined): string[] {
  const lines = box.role === "start" ? [] : [titleOf(box), allowedIn(offer, box), stepsIn(box)];
  return lines.filter(Boolean).map((line) => `${idOf(box.state)}: ${line}`);
}

function connect({ from, to, label, isRoundTrip }: Arrow, start: Box | undefined): string[] {
  const outward = `${from === start?.state ? "[*]" : idOf(from)} --> ${idOf(to)}${label && `: ${label}`}`;
  return isRoundTrip ? [outward, `${idOf(to)} --> ${idOf(from)}`] : [outward];
}

/** A Mermaid state diagram. What the offer lacks is left out. */
export function mermaid(title: string, outline: Outline, offer?: Offer): string {
  const boxes = outline.boxes.filter((box) => hasBox(offer, box));
  const isFramed = (state: string): boolean =>
    boxes.some((box) => box.state === state && box.framed);
  const indent = (lines: string[]): string[] => lines.map((line) => `  ${line}`);
  const group = (title: string, id: string, lines: string[]): string[] =>
    lines.length > 0
      ? [`state "${title}" as ${id} {`, ...indent(["direction LR", ...lines]), "}"]
      : [];
  const draw = (box: Box): string[] =>
    box.role === "group"
      ? group(
          box.state,
          idOf(box.state),
          boxes.filter(({ parent }) => parent === box.state).flatMap(draw),
        )
      : declare(box, offer);
  const part = (inside: boolean): string[] => [
    ...boxes.filter(({ framed, parent }) => framed === inside && !parent).flatMap(draw),
    ...outline.arrows
      .filter((arrow) => hasArrow(offer, arrow) && isFramed(arrow.from) === inside)
      .flatMap((arrow) =>
        connect(
          arrow,
          boxes.find(({ role }) => role === "start"),
        ),
      ),
  ];
  const body = [
    ...group("life", FRAME, part(true)),
    ...part(false),
    ...boxes.filter(({ role }) => role === "final").map(({ state }) => `${idOf(state)} --> [*]`),
    ...outline.notes.map((note) => `%% ${note}`),
  ];
  const heading = ["---", `title: ${JSON.stringify(title)}`, "---", "stateDiagram-v2"];
  return `${[...heading, ...indent(body)].join("\n")}\n`;
}
