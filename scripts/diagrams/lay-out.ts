// Places an outline's boxes and arrows with ELK: the frame's contents across, the rest below it.
import elkjs, { type ElkExtendedEdge, type ElkNode, type ElkShape } from "elkjs/lib/elk.bundled.js";
import {
  labelWidth,
  type Layout,
  nameOf,
  type Point,
  type Rectangle,
  stepsIn,
  titleOf,
} from "../../src/diagram/layout.js";
import { type Arrow, type Box, FRAME, type Outline } from "../../src/diagram/outline.js";

// The package is CommonJS, and its types describe a default export that is the module itself.
const elk = new (elkjs as unknown as typeof elkjs.default)();

const LAYERED = {
  "elk.algorithm": "layered",
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
  "elk.layered.thoroughness": "100",
  "elk.layered.spacing.nodeNodeBetweenLayers": "20",
  "elk.layered.spacing.edgeNodeBetweenLayers": "14",
  "elk.spacing.nodeNode": "20",
  "elk.layered.spacing.edgeEdgeBetweenLayers": "9",
  "elk.spacing.edgeNode": "16",
  "elk.spacing.edgeEdge": "14",
  "elk.spacing.edgeLabel": "3",
};

// Text is not measured, so widths allow for the widest common font.
function nodeOf(box: Box): ElkNode {
  const { state, role, allows } = box;
  if (role === "start") return { id: state, width: 14, height: 14 };
  const small = allows.join(", ") || stepsIn(box);
  const width = Math.max(titleOf(box).length * 9 + 22, Math.round(small.length * 5.8) + 18);
  return { id: state, width, height: small ? 50 : 40 };
}

/** States that read best in another's column, though the chart lists them later. */
const BESIDE: Readonly<Record<string, string>> = {
  resuming: "suspending",
  capturing: "suspending",
};

/** Arrows that run against the reading order. ELK gets them turned round, and so meets no cycle. */
function backwardArrows({ boxes, arrows }: Outline): Set<string> {
  const column = (name: string): number =>
    boxes.findIndex(({ state, framed }) => framed && state === (BESIDE[name] ?? name));
  const backward = arrows.filter(
    ({ from, to }) => to === FRAME || (column(to) >= 0 && column(from) > column(to)),
  );
  return new Set(backward.map(nameOf));
}

function edgeOf(arrow: Arrow, isBackward: boolean): ElkExtendedEdge {
  const { from, to, label } = arrow;
  const layoutOptions = { "elk.edgeLabels.inline": "true" };
  const labels = label
    ? [{ text: label, width: labelWidth(label), height: 14, layoutOptions }]
    : [];
  const [source, target] = isBackward ? [to, from] : [from, to];
  return { id: nameOf(arrow), sources: [source], targets: [target], labels };
}

export async function layOut(outline: Outline): Promise<Layout> {
  const { boxes, arrows } = outline;
  const backward = backwardArrows(outline);
  const inside = new Set(boxes.filter(({ framed }) => framed).map(({ state }) => state));
  const level = (framed: boolean, direction: string, padding: number): Omit<ElkNode, "id"> => ({
    children: boxes.filter((box) => box.framed === framed).map(nodeOf),
    edges: arrows
      .filter(({ from }) => inside.has(from) === framed)
      .map((arrow) => edgeOf(arrow, backward.has(nameOf(arrow)))),
    layoutOptions: {
      ...LAYERED,
      "elk.direction": direction,
      "elk.padding": `[top=${padding},left=${padding},bottom=${padding},right=${padding}]`,
    },
  });
  const outer = level(false, "DOWN", 4);
  const frame: ElkNode = { id: FRAME, ...level(true, "RIGHT", 18) };
  const root: ElkNode = await elk.layout({
    id: "root",
    ...outer,
    children: [frame, ...(outer.children ?? [])],
  });
  return placesIn(root, backward);
}

/** For an outline whose groups hold its boxes, with arrows from one group into another. */
export async function layOutGroups({ boxes, arrows }: Outline): Promise<Layout> {
  const order = (name: string): number => boxes.findIndex(({ state }) => state === name);
  const isBackward = ({ from, to }: Arrow): boolean => order(from) > order(to);
  const within = (parent: string | undefined): ElkNode[] =>
    boxes
      .filter((box) => box.parent === parent)
      .map((box) => {
        if (box.role !== "group") return nodeOf(box);
        const layoutOptions = { ...LAYERED, "elk.padding": "[top=34,left=16,bottom=16,right=16]" };
        return { id: box.state, children: within(box.state), layoutOptions };
      });
  const root: ElkNode = await elk.layout({
    id: "root",
    children: within(undefined),
    edges: arrows.map((arrow) => edgeOf(arrow, isBackward(arrow))),
    layoutOptions: {
      ...LAYERED,
      "elk.direction": "DOWN",
      "elk.hierarchyHandling": "INCLUDE_CHILDREN",
      "elk.json.edgeCoords": "ROOT",
    },
  });
  return placesIn(root, new Set(arrows.filter(isBackward).map(nameOf)));
}

function placesIn(root: ElkNode, backward: ReadonlySet<string>): Layout {
  const placedBoxes: Record<string, Rectangle> = {};
  const placedArrows: Record<string, Layout["arrows"][string]> = {};
  const collect = (parent: ElkNode): void => {
    const at = ({ x = 0, y = 0 }: ElkShape): Point => [
      Math.round(x + (parent.x ?? 0)),
      Math.round(y + (parent.y ?? 0)),
    ];
    const centre = ({ x = 0, y = 0, width = 0, height = 0 }: ElkShape): Point =>
      at({ x: x + width / 2, y: y + height / 2 });
    for (const child of parent.children ?? []) {
      const { id, width = 0, height = 0 } = child;
      placedBoxes[id] = [...at(child), Math.round(width), Math.round(height)];
      collect(child);
    }
    for (const { id, sections = [], labels = [] } of parent.edges ?? []) {
      const points = sections.flatMap((s) => [s.startPoint, ...(s.bendPoints ?? []), s.endPoint]);
      if (backward.has(id)) points.reverse();
      placedArrows[id] = { points: points.map(at), ...(labels[0] && { label: centre(labels[0]) }) };
    }
  };
  collect(root);
  const size: Point = [Math.ceil(root.width ?? 0), Math.ceil(root.height ?? 0)];
  return { size, boxes: placedBoxes, arrows: placedArrows };
}
