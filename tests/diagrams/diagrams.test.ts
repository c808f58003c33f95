import { execFile } from "node:child_process";
import { appendFile, cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { diagramOf, machines, pathsOf } from "beachside/machines";
import { describe, expect, it, onTestFinished } from "vitest";
import { labelWidth, nameOf, type Rectangle } from "../../src/diagram/layout.js";
import { layouts } from "../../src/diagram/layouts.js";
import { KINDS, outlineOf } from "../../src/diagram/outline.js";

const fromRoot = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const acme = {
  name: "acme",
  declares: {
    states: { up: "running", off: "archived" },
    networks: ["internet"],
    suspension: ["filesystem"],
  },
} as const;

function overlap([x1, y1, w1, h1]: Rectangle, [x2, y2, w2, h2]: Rectangle) {
  return x1 < x2 + w2 && x2 < x1 + w1 && y1 < y2 + h2 && y2 < y1 + h1;
}

describe.each(KINDS)("the %s diagram", (kind) => {
  const { arrows } = outlineOf(kind);

  it("has a box for each state", () => {
    const drawn = [...diagramOf(kind).matchAll(/data-state="(.+?)"/g)].map(([, state]) => state);
    expect(drawn).toEqual(Object.keys(machines[kind].states));
  });

  it("draws only what the running chart does, and every call that moves it", () => {
    const taken = pathsOf(kind)
      .map((path) => ({ from: path.at(-2)?.state ?? "new", ...path.at(-1)! }))
      .filter(({ from, state }) => from !== state);
    const spell = (moves: typeof taken) => moves.map((m) => `${m.from} ${m.event} ${m.state}`);
    const calls = taken.filter(({ event }) => !/^(seen\.|refused|lost|timeout)/.test(event));
    const drawn = arrows.flatMap(({ standsFor }) =>
      standsFor.map((t) => `${t.from} ${t.event} ${t.to}`),
    );
    expect(spell(taken)).toEqual(expect.arrayContaining(drawn));
    expect(drawn).toEqual(expect.arrayContaining(spell(calls)));
  });

  it("puts no box or label on top of another", () => {
    const { frame: _, ...boxes } = layouts[kind].boxes;
    const labels = arrows.flatMap((arrow): Rectangle[] => {
      const centre = layouts[kind].arrows[nameOf(arrow)]!.label;
      const width = labelWidth(arrow.label);
      return centre ? [[centre[0] - width / 2, centre[1] - 7, width, 14]] : [];
    });
    const all = [...Object.values(boxes), ...labels];
    expect(all.filter((a) => all.some((b) => a !== b && overlap(a, b)))).toEqual([]);
  });
});

it("shows what happens after a lost reply in the operation's nested diagram", () => {
  const text = diagramOf("operation", { nested: true, format: "mermaid" });
  expect(text).toContain("sending --> outcome_unknown_reconciling: lost");
  expect(text).toContain("reconciling --> outcome_unknown_resending: absent.repeatable");
  expect(text).toContain("outcome_unknown_barring --> failed: barred");
  expect(diagramOf("operation", { nested: true })).toContain(
    'data-state="outcome-unknown.givenUp"',
  );
});

describe("a provider's diagram", () => {
  it("fades the states it lacks in SVG", () => {
    const faded = diagramOf("sandbox", { adapter: acme }).matchAll(
      /data-state="([\w-]+)" opacity/g,
    );
    expect([...faded].map(([, state]) => state)).toEqual(["restoring", "paused", "capturing"]);
  });

  it("leaves them out of Mermaid", () => {
    const text = diagramOf("sandbox", { adapter: acme, format: "mermaid" });
    expect(text).toContain("archived --> resuming: resume");
    expect(text).not.toMatch(/paused|captur|restor|renew/);
  });

  it("keeps the adapter's name as text", () => {
    const adapter = { ...acme, name: '"><script>\n' };
    expect(diagramOf("sandbox", { adapter })).not.toContain("<script>");
    expect(diagramOf("sandbox", { adapter, format: "mermaid" }).split("\n")[2]).toBe("---");
  });

  it("is refused for a kind of resource that the provider does not have", () => {
    expect(() => diagramOf("volume", { adapter: acme })).toThrow("acme adapter has no volume");
  });
});

it("names the choices when given a wrong kind, format or adapter", () => {
  expect(() => diagramOf("box" as never)).toThrow(/Invalid kind.*"sandbox"/);
  expect(() => diagramOf("sandbox", { format: "png" as never })).toThrow(/format.*"mermaid"/);
  expect(() => diagramOf("sandbox", { adapter: { adapter: acme } as never })).toThrow(/\.adapter/);
});

it("makes every checked-in file again byte for byte, and names just those that differ", async () => {
  const cwd = await mkdtemp(join(tmpdir(), "diagrams-"));
  onTestFinished(() => rm(cwd, { recursive: true }));
  for (const path of ["diagrams", "src/diagram/layouts.ts"]) {
    await cp(fromRoot(path), join(cwd, path), { recursive: true });
  }
  await appendFile(join(cwd, "diagrams/process.mmd"), "edited");
  await writeFile(join(cwd, "diagrams/old.svg"), "");

  const check = [fromRoot("scripts/diagrams.ts"), "--check"];
  await expect(
    promisify(execFile)(fromRoot("node_modules/.bin/tsx"), check, { cwd }),
  ).rejects.toMatchObject({
    code: 1,
    stderr: "Out of date: diagrams/process.mmd, diagrams/old.svg\nRun: npm run diagrams\n",
  });
});
