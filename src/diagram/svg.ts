// Colours are attributes, which every viewer shows. Classes let a page restyle and light the parts.
import type { Offer } from "../machines/offered.js";
import {
  labelWidth,
  type Layout,
  nameOf,
  type Point,
  type Rectangle,
  stepsIn,
  titleOf,
} from "./layout.js";
import {
  allowedIn,
  type Arrow,
  type Box,
  FRAME,
  hasArrow,
  hasBox,
  type Outline,
} from "./outline.js";

const INK = "#1c2733";
const MUTED = "#5f6e7d";
const REQUEST = "#0b6bcb";
const FRAME_FILL = "#f4f7fa";
const DIMMED = 0.2;
const MARGIN = 20;
const LINE_HEIGHT = 17;
const FONTS = "-apple-system, 'Segoe UI', Helvetica, Arial, sans-serif";

const PLAIN = { fill: "#ffffff", stroke: MUTED };
const GOOD = { fill: "#e2f6ea", stroke: "#1a7f48" };
const COLOURS: Readonly<Record<string, typeof PLAIN>> = {
  running: GOOD,
  ready: GOOD,
  succeeded: GOOD,
  failed: { fill: "#fdeaea", stroke: "#c03030" },
  "outcome-unknown": { fill: "#fff3d6", stroke: "#a86400" },
};

type Attributes = Readonly<Record<string, string | number | false | undefined>>;

function escape(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function tag(name: string, attributes: Attributes, ...children: string[]): string {
  const written = Object.entries(attributes)
    .filter(([, value]) => value !== undefined && value !== false)
    .map(([key, value]) => ` ${key}="${escape(String(value))}"`);
  return `<${name}${written.join("")}>${children.join("")}</${name}>`;
}

function text([x, y]: Point, words: string, attributes: Attributes): string {
  return tag("text", { x, y, ...attributes }, escape(words));
}

function rect([x, y, width, height]: Rectangle, attributes: Attributes): string {
  return tag("rect", { x, y, width, height, ...attributes });
}

function placed<Place>(places: Readonly<Record<string, Place>>, name: string): Place {
  const place = places[name];
  if (place) return place;
  throw new Error(`The diagram's layout has no place for "${name}". Run: npm run diagrams`);
}

function shape(box: Box, place: Rectangle, allowed: string): string[] {
  const { state, role } = box;
  const steps = stepsIn(box);
  const [x, y, width, height] = place;
  const [cx, cy] = [x + width / 2, y + height / 2];
  if (role === "start") return [tag("circle", { cx, cy, r: width / 2, fill: INK })];
  const colours = COLOURS[state] ?? PLAIN;
  if (role === "group") {
    const heading = { fill: INK, "font-size": 14, "font-weight": 600, "text-anchor": "start" };
    const tint = { rx: 14, fill: COLOURS[state]?.fill ?? FRAME_FILL, stroke: "#c9d3dd" };
    return [rect(place, tint), text([x + 12, y + 20], state, heading)];
  }
  const outline = role === "passing" ? { rx: 20, "stroke-dasharray": "5 3" } : { rx: 8 };
  const inner: Rectangle = [x + 3, y + 3, width - 6, height - 6];
  const nameAt: Point = [cx, allowed || steps ? cy - 2 : cy + 5];
  return [
    rect(place, { ...colours, ...outline, "stroke-width": 1.4 }),
    role === "final" ? rect(inner, { rx: 5, fill: "none", stroke: colours.stroke }) : "",
    text(nameAt, titleOf(box), { fill: INK, "font-size": 14, "font-weight": 600 }),
    allowed ? text([cx, cy + 13], allowed, { class: "allows", fill: REQUEST }) : "",
    steps ? text([cx, cy + 13], steps, { class: "steps", fill: MUTED, "font-size": 11 }) : "",
  ];
}

/** `distance` along the way from one point to another, and at most half of it. */
function towards([x, y]: Point, [toX, toY]: Point, distance: number): string {
  const share = Math.min(0.5, distance / (Math.hypot(toX - x, toY - y) || 1));
  return [x + (toX - x) * share, y + (toY - y) * share]
    .map((n) => Math.round(n * 10) / 10)
    .join(" ");
}

function head(points: readonly Point[], fill: string): string {
  const [[fromX, fromY] = [0, 0], [x, y] = [0, 0]] = points.slice(-2);
  const degrees = Math.round((Math.atan2(y - fromY, x - fromX) * 180) / Math.PI);
  const transform = `translate(${x} ${y}) rotate(${degrees})`;
  return tag("path", { class: "head", d: "M1 0L-8 -4V4Z", transform, fill });
}

/** A line with rounded corners, and its head. */
function line(points: readonly Point[], isRequest: boolean): string {
  const corners = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before) return `M${point.join(" ")}`;
    if (!after) return `L${towards(point, before, 6)}`;
    return `L${towards(point, before, 9)}Q${point.join(" ")} ${towards(point, after, 9)}`;
  });
  const colour = isRequest ? REQUEST : MUTED;
  const stroke = { fill: "none", stroke: colour, "stroke-width": isRequest ? 1.8 : 1.1 };
  return tag("path", { class: "line", d: corners.join(""), ...stroke }) + head(points, colour);
}

/** A label sits on its line, over a patch of whatever lies behind it. */
function drawLabel({ label, isRequest }: Arrow, [x, y]: Point, layout: Layout): string {
  const [, top, , height] = layout.boxes[FRAME] ?? [0, 0, 0, 0];
  const patch =
    y < top + height
      ? { class: "patch framed", fill: FRAME_FILL }
      : { class: "patch", fill: "#ffffff" };
  const width = labelWidth(label);
  return (
    rect([x - width / 2, y - 7, width, 14], patch) +
    text([x, y + 4], label, { fill: isRequest ? REQUEST : MUTED })
  );
}

function drawArrow(arrow: Arrow, layout: Layout, offer: Offer | undefined): string {
  const { points, label } = placed(layout.arrows, nameOf(arrow));
  const { standsFor, isRequest } = arrow;
  const spelledOut = standsFor.map(({ from, event, to }) => `${from} → ${to} on ${event}`);
  return tag(
    "g",
    {
      class: isRequest ? "arrow request" : "arrow",
      "data-transitions": [...new Set(standsFor.map(({ from, to }) => `${from}:${to}`))].join(" "),
      opacity: !hasArrow(offer, arrow) && DIMMED,
    },
    tag("title", {}, escape(spelledOut.join("\n"))),
    line(points, isRequest),
    arrow.isRoundTrip ? head(points.toReversed(), MUTED) : "",
    label ? drawLabel(arrow, label, layout) : "",
  );
}

function drawChart({ boxes, arrows }: Outline, layout: Layout, offer: Offer | undefined): string {
  const frame = { class: "frame", rx: 14, fill: FRAME_FILL, stroke: "#c9d3dd" };
  const drawBox = (box: Box): string =>
    tag(
      "g",
      { class: "state", "data-state": box.state, opacity: !hasBox(offer, box) && DIMMED },
      ...shape(box, placed(layout.boxes, box.state), allowedIn(offer, box)),
    );
  return [
    ...(layout.boxes[FRAME] ? [rect(layout.boxes[FRAME], frame)] : []),
    ...boxes.filter(({ role }) => role === "group").map(drawBox),
    ...arrows.map((arrow) => drawArrow(arrow, layout, offer)),
    ...boxes.filter(({ role }) => role !== "group").map(drawBox),
  ].join("\n");
}

function drawLegend(notes: readonly string[]): string {
  const sample = (x: number, isRequest: boolean): string =>
    line(
      [
        [x, 0],
        [x + 30, 0],
      ],
      isRequest,
    );
  return [
    sample(0, true),
    text([38, 4], "a call", {}),
    sample(100, false),
    text([138, 4], "what the provider shows", {}),
    rect([310, -8, 30, 16], { ...PLAIN, rx: 8, "stroke-dasharray": "5 3" }),
    text([348, 4], "under way", {}),
    ...notes.map((note, index) => text([0, 28 + index * LINE_HEIGHT], note, {})),
  ].join("\n");
}

function svg([width, height]: Point, title: string, ...children: string[]): string {
  const size = { width, height, viewBox: `0 0 ${width} ${height}` };
  const font = { "font-family": FONTS, "font-size": 12, "text-anchor": "middle" };
  const root = { xmlns: "http://www.w3.org/2000/svg", role: "img", "aria-label": title };
  return `${tag("svg", { ...root, ...size, ...font }, `\n${children.join("\n")}\n`)}\n`;
}

/** The chart alone, for a page that has its own heading and background. */
export function bareSvg(title: string, outline: Outline, layout: Layout, offer?: Offer): string {
  return svg(layout.size, title, drawChart(outline, layout, offer));
}

/** A picture that stands alone, with a title and a legend. What the offer lacks is dimmed. */
export function titledSvg(title: string, outline: Outline, layout: Layout, offer?: Offer): string {
  const lacksSome = !outline.arrows.every((arrow) => hasArrow(offer, arrow));
  const notes = [...outline.notes, ...(lacksSome ? ["Faded: not on this provider."] : [])];
  const chartTop = MARGIN + 32;
  const legendTop = chartTop + layout.size[1] + 28;
  const width = Math.max(layout.size[0], 520) + 2 * MARGIN;
  const height = legendTop + 14 + notes.length * LINE_HEIGHT + MARGIN;
  const left = { "text-anchor": "start" };
  return svg(
    [width, height],
    title,
    rect([0, 0, width, height], { rx: 12, fill: "#ffffff" }),
    text([MARGIN, MARGIN + 14], title, { ...left, fill: INK, "font-size": 18, "font-weight": 700 }),
    tag("g", { transform: `translate(${MARGIN} ${chartTop})` }, drawChart(outline, layout, offer)),
    tag(
      "g",
      { transform: `translate(${MARGIN} ${legendTop})`, ...left, fill: MUTED },
      drawLegend(notes),
    ),
  );
}
