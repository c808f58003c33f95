import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { openHistory } from "beachside/inspector";
import type { Page } from "playwright-core";
import { expect, it, onTestFinished } from "vitest";
import { texts, useBrowser } from "./browser.js";
import { inspected, transition } from "./support.js";

const { visit, visitSaved } = useBrowser();

const lit = (page: Page, chart = "resource") =>
  texts(page, `#${chart}-chart .state.lit text:not(.allows, .steps)`);
const litArrow = (page: Page) => texts(page, "#resource-chart .arrow.lit text");

it("follows a sandbox through create, a lost reply, recovery and destroy", async () => {
  const { simulator, client, inspector } = await inspected();
  const page = await visit(inspector.url);
  await page.getByText("Nothing yet").waitFor();

  let release = simulator.outside.hold();
  const creating = client.sandboxes.create();
  await lit(page).toEqual(["creating"]);
  await litArrow(page).toEqual(["create"]);
  release();
  const box = await creating;
  await lit(page).toEqual(["running"]);
  await texts(page, "#resources .id").toEqual([box.id]);

  release = simulator.outside.hold();
  simulator.inject({ kind: "drop-after", action: "suspend" });
  const error = await box.suspend().catch((thrown) => thrown);
  await lit(page).toEqual(["outcome-unknown"]);
  await lit(page, "operation").toEqual(["outcome-unknown"]);
  await litArrow(page).toEqual(["lost"]);
  await page.getByRole("button", { name: "1 unknown" }).waitFor();
  await page.getByRole("button", { name: "Copy reference" }).click();
  await page.getByRole("button", { name: "Copied" }).waitFor();
  const copied = JSON.parse(await page.evaluate("navigator.clipboard.readText()"));
  expect(copied).toEqual(error.reference);

  release();
  await (await client.recover(copied)).wait();
  await lit(page).toEqual(["archived"]);
  await lit(page, "operation").toEqual(["succeeded"]);
  await texts(page, ".doubt, #doubts:visible").toEqual([]);

  release = simulator.outside.hold();
  const destroying = box.destroy();
  await lit(page).toEqual(["deleting"]);
  release();
  await destroying;
  await lit(page).toEqual(["deleted"]);
  await texts(page, "#totals").toEqual(["Sandboxes: 0 live · 1 ended"]);

  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Save history" }).click();
  await using saved = await openHistory(await (await download).path());
  const live = await page.locator("#timeline .row").allTextContents();
  await inspector.close();
  await texts(page, "#connection").toEqual(["disconnected"]);
  await texts(await visit(saved.url), "#timeline .row").toEqual(live);
});

it("lists each sandbox once, through a create's lost reply and a key that is used again", async () => {
  const { simulator, client, inspector } = await inspected();
  const page = await visit(inspector.url);
  simulator.inject({ kind: "drop-after", action: "create" });
  simulator.inject({
    kind: "refuse",
    action: ["read", "list"],
    status: 403,
    times: 99,
    when: () => simulator.effects.length > 0,
  });
  const keyed = { idempotencyKey: "user-1" };
  const error = await client.sandboxes.create({}, keyed).catch((thrown) => thrown);
  await lit(page).toEqual(["outcome-unknown"]);
  simulator.heal();
  await (await client.recover(error.reference)).wait();
  await lit(page).toEqual(["running"]);
  const { id } = simulator.resources().sandboxes[0]!;
  await texts(page, "#resources .id").toEqual([id]);
  await texts(page, "#doubts:visible").toEqual([]);

  await (await client.sandboxes.create({}, keyed)).destroy();
  const second = await client.sandboxes.create({}, keyed);
  await texts(page, "#resources .id, #resources .badge").toEqual([
    second.id,
    "running",
    id,
    "deleted",
  ]);
});

it("steps through a timeline by keyboard, with durations and errors", async () => {
  const error = { code: "CONFLICT", effect: "none", message: "Not now." } as const;
  const page = await visitSaved([
    transition({ to: "creating", event: "create", at: 0 }),
    transition({ from: "creating", at: 250 }),
    transition({ from: "running", to: "suspending", event: "suspend", at: 90_250 }),
    transition({ from: "suspending", event: "refused", at: 91_750, error }),
    transition({ kind: "volume", id: "disk", to: "ready", event: "seen.ready" }),
  ]);
  await texts(page, "#timeline .lasted").toEqual(["250 ms", "1 min 30 s", "1.5 s", ""]);
  await texts(page, "#error:visible > *").toEqual(["CONFLICT", "effect: none", "Not now."]);
  expect(await page.locator(".detour.lit").count()).toBe(1);

  await page.keyboard.press("ArrowLeft");
  await lit(page).toEqual(["suspending"]);
  await litArrow(page).toEqual(["suspend"]);
  await texts(page, "#error:visible").toEqual([]);
  while (!(await page.locator("#timeline:focus").count())) await page.keyboard.press("Tab");
  await page.keyboard.press("Home");
  await lit(page).toEqual(["creating"]);
  await page.keyboard.press("l");
  await lit(page).toEqual(["running"]);
  await page.keyboard.press("j");
  await lit(page).toEqual(["ready"]);
  await page.keyboard.type("/box\nk");
  await texts(page, "#resources:focus .id").toEqual(["box"]);
  await lit(page).toEqual(["running"]);
});

it("stays on the chosen step while new ones arrive, and past the history's limit", async () => {
  const { client, inspector } = await inspected({ maxEvents: 16 });
  const page = await visit(inspector.url);
  await client.sandboxes.create({ labels: { role: "quiet" } });
  const busy = await client.sandboxes.create();
  await page.getByRole("option", { name: busy.id }).click();
  await page.getByRole("option", { name: /^sandbox creating/ }).click();
  await busy.suspend();
  await page.getByRole("option", { name: /^sandbox archived/ }).waitFor();
  await lit(page).toEqual(["creating"]);

  for (const call of ["resume", "suspend", "resume", "destroy"] as const) await busy[call]();
  await page.getByText("older transitions were dropped").waitFor();
  await texts(page, "#resources .badge").toEqual(["running", "deleted"]);
  await texts(page, "#heading h2").toEqual([busy.id]);
});

it("stays usable with 1,000 sandboxes", async () => {
  const page = await visitSaved(
    Array.from({ length: 1000 }, (_, n) => [
      transition({ id: `submission-${n}`, to: "creating", event: "create" }),
      transition({
        id: `box-${n}`,
        previousId: `submission-${n}`,
        labels: { task: `tâche-${n}` },
        from: "creating",
        to: n === 700 ? "outcome-unknown" : "running",
      }),
    ]).flat(),
  );
  await texts(page, "#totals").toEqual(["Sandboxes: 1,000 live · 0 ended"]);
  await texts(page, "#resources-0 .id").toEqual(["box-700"]);
  expect(await page.locator("#resources .row").count()).toBeLessThan(40);

  await page.locator("#resources").press("End");
  await texts(page, "#resources [aria-selected=true] .id").toEqual(["box-999"]);
  await page.getByRole("searchbox").fill(" TÂCHE-421 running".normalize("NFD"));
  await page.keyboard.press("Enter");
  await texts(page, "#resources .id").toEqual(["box-421"]);
  await texts(page, "#heading > *").toEqual(["box-421", "task=tâche-421"]);
});

it("shows ids, labels and messages as text", async () => {
  const markup = '"><i id="made">x</i>';
  const error = { code: "INTERNAL", effect: "none", message: markup } as const;
  const page = await visitSaved([
    transition({ id: markup, event: markup, labels: { [markup]: markup }, error }),
  ]);
  await texts(page, "#heading > *").toEqual([markup, `${markup}=${markup}`]);
  await texts(page, "#error > :last-child").toEqual([markup]);
  expect(await page.locator("#made").count()).toBe(0);
});

it("follows the system's light or dark theme", async () => {
  const page = await visitSaved([transition()]);
  const redOfFrame = async (colorScheme: "light" | "dark") => {
    await page.emulateMedia({ colorScheme });
    const fill = await page.evaluate("getComputedStyle(document.querySelector('.frame')).fill");
    return Number(/\d+/.exec(String(fill)));
  };
  expect(await redOfFrame("light")).toBeGreaterThan(200);
  expect(await redOfFrame("dark")).toBeLessThan(60);
});

it("runs the live-states example, which pushes states to a page and ends on Ctrl-C", async () => {
  const example = spawn(process.execPath, ["--import", "tsx", "examples/live-states/main.ts"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void example.kill("SIGKILL"));
  const [line] = await once(createInterface(example.stdout), "line");
  const page = await visit(line.replace("Open ", ""));
  for (const state of ["archived", "running"])
    await page.locator(`li:nth-child(3)[data-state=${state}]`).waitFor();

  const exit = once(example, "exit");
  example.kill("SIGINT");
  expect(await exit).toEqual([0, null]);
});
