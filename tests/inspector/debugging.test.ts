// The questions that someone brings to the page when a run has gone wrong.
import { readFile } from "node:fs/promises";
import type { Page } from "playwright-core";
import { expect, it } from "vitest";
import { texts, useBrowser } from "./browser.js";
import { inspected, transition } from "./support.js";

const { visit, visitSaved } = useBrowser();

const rows = (page: Page) => texts(page, "#resources :is(.id, .badge)");
const search = (page: Page, text: string) => page.getByRole("searchbox").fill(text);
const failureOf = (call: Promise<unknown>) =>
  call.then(
    () => expect.unreachable(),
    (error) => error,
  );

it("shows which commands failed and why, first in the list and under a filter", async () => {
  const { client, inspector } = await inspected({}, { reconcileSeconds: 30 });
  const page = await visit(inspector.url);
  const box = await client.sandboxes.create();
  await box.exec(["true"]);
  await failureOf(box.exec(["ls", "/no-such-argument"]));
  await failureOf(
    box.exec({ command: { kind: "argv", argv: ["sleep", "600"] }, deadlineSeconds: 1 }),
  );
  const process = await box.processes.start({ command: { kind: "argv", argv: ["false"] } });
  await process.waitFor("exited");

  const failures = ["ls", "exit 2", "sleep", "timed out", "false", "exit 1"];
  await rows(page).toEqual([...failures, box.id, "running", "true", "exit 0"]);
  await texts(page, "#resources .failed .id").toEqual(["ls", "sleep", "false"]);
  await page.getByRole("button", { name: "3 failed" }).click();
  await rows(page).toEqual(failures);
  await texts(page, "#resources .lasted").toEqual(Array(3).fill(expect.stringMatching(/\d m?s$/)));
  await texts(page, "#heading :is(h2, .badge)").toEqual(["ls", "exit 2"]);
  expect(await page.content()).not.toContain("no-such-argument");
});

it("shows a file that was written, and a volume by its name", async () => {
  const { client, inspector } = await inspected({}, { reconcileSeconds: 30 });
  const page = await visit(inspector.url);
  const box = await client.sandboxes.create();
  await box.writeTextFile("notes.txt", "hello");
  await client.volumes.create({ name: "cache" });
  // Daytona's name for it ends in its submission.
  const name = expect.stringMatching(/^cache-/);
  await rows(page).toEqual([box.id, "running", name, "ready", "notes.txt", "succeeded"]);
});

it("shows a shell and an interpreter by their programs", async () => {
  const { client, inspector } = await inspected({}, { reconcileSeconds: 30 });
  const page = await visit(inspector.url);
  const box = await client.sandboxes.create();
  await box.shells.open({ name: "main" });
  await box.interpreters.open({ name: "analysis" });
  await search(page, "process");
  await rows(page).toEqual(["bash", "running", "python3", "running"]);
});

it("shows a pool and a keyed snapshot on their own charts", async () => {
  const { client, inspector } = await inspected({}, { reconcileSeconds: 30 });
  const page = await visit(inspector.url);
  await using pool = client.sandboxes.pool({ size: 1 });
  await pool.ready();
  await failureOf(client.snapshots.getOrCreate("key", (box) => box.exec(["false"])));
  const lit = "#resource-chart .state.lit text:not(.allows, .steps)";
  for (const [kind, state] of Object.entries({ pool: "full", "keyed-snapshot": "failed" })) {
    await search(page, kind);
    await texts(page, "#resources .badge").toEqual([state]);
    await page.locator("#resources .row").click();
    await texts(page, lit).toEqual([state]);
  }
});

it("matches a label whole, says when nothing matches, and keeps the selection", async () => {
  const page = await visitSaved([
    transition({ id: "first", labels: { job: "build" } }),
    transition({ id: "second", labels: { job: "build-2", task: "fix a bug" } }),
  ]);
  await page.getByRole("option", { name: "second" }).click();
  await search(page, "job=build");
  await rows(page).toEqual(["first", "running"]);
  await search(page, 'task="fix a bug"');
  await rows(page).toEqual(["second", "running"]);
  await texts(page, "#no-match:visible").toEqual([]);
  await search(page, "job=buil");
  await texts(page, "#no-match:visible").toEqual(["Nothing matches this filter."]);
  await search(page, "job=");
  await texts(page, "#resources .id").toEqual(["first", "second"]);
  await texts(page, "#resources [aria-selected=true] .id, #heading h2").toEqual([
    "second",
    "second",
  ]);
});

it("finds a create whose reply was lost by its labels", async () => {
  const { simulator, client, inspector } = await inspected();
  const page = await visit(inspector.url);
  simulator.inject({ kind: "drop-after", action: "create" });
  const when = () => simulator.effects.length > 0;
  simulator.inject({ kind: "refuse", action: ["read", "list"], status: 403, times: 99, when });
  await failureOf(client.sandboxes.create({ labels: { job: "build" } }));
  await search(page, "job=build");
  await texts(page, "#resources .badge").toEqual(["outcome-unknown"]);
});

it("shows two outcomes in doubt on one sandbox, each with its reference", async () => {
  const { simulator, client, inspector } = await inspected();
  const page = await visit(inspector.url);
  const box = await client.sandboxes.create();
  simulator.inject({ kind: "drop-after", times: Infinity });
  const errors = await Promise.all([failureOf(box.exec(["true"])), failureOf(box.exec(["id"]))]);
  expect(errors).toMatchObject([{ code: "OUTCOME_UNKNOWN" }, { code: "OUTCOME_UNKNOWN" }]);

  await page.getByRole("button", { name: "2 unknown" }).waitFor();
  await texts(page, "#heading h2").toEqual([box.id]);
  const shown = await page.locator(".doubt .reference").allTextContents();
  expect(new Set(shown.map((text) => JSON.parse(text)))).toEqual(
    new Set(errors.map(({ reference }) => reference)),
  );
});

it("counts as live only the sandboxes that exist", async () => {
  const { simulator, client, inspector } = await inspected({}, { reconcileSeconds: 30 });
  const page = await visit(inspector.url);
  const [box] = await Promise.all([client.sandboxes.create(), client.sandboxes.create()]);
  await box.processes.start({ command: { kind: "argv", argv: ["sleep", "600"] } });
  await client.volumes.create({ name: "cache" });
  await texts(page, "#totals").toEqual(["Sandboxes: 2 live · 0 ended"]);
  await box.destroy();
  simulator.inject({ kind: "refuse", action: "create", status: 403 });
  await failureOf(client.sandboxes.create());
  await texts(page, "#totals").toEqual(["Sandboxes: 1 live · 2 ended"]);
});

it.each([1280, 640])(
  "keeps its charts readable at %i px, and folds and zooms them",
  async (width) => {
    const page = await visitSaved([
      transition({ to: "outcome-unknown", from: "suspending", event: "lost" }),
      transition({ kind: "operation", operation: "suspend", resourceId: "box", to: "failed" }),
    ]);
    await page.setViewportSize({ width, height: 720 });
    const smallestText = () =>
      page.evaluate<number>(`Math.min(...[...document.querySelectorAll("main svg text")].map(
      (text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a))`);
    const overflowOf = (selector: string) =>
      page.evaluate<number[]>(`[...document.querySelectorAll("${selector}")].map(
      (box) => box.scrollWidth - box.clientWidth)`);
    const isLitInView = `[...document.querySelectorAll("main .state.lit")].every((state) => {
    const [box, view] = [state, state.closest(".canvas")].map((it) => it.getBoundingClientRect());
    return box.left >= view.left && box.right <= view.right;
  })`;
    await page.waitForFunction(isLitInView);
    expect(await smallestText()).toBeGreaterThan(9.9);
    expect(await overflowOf("html, main")).toEqual([0, 0]);

    const chart = page.locator("#operation-chart");
    await chart.getByRole("button", { name: "Fit" }).click();
    expect(await overflowOf("#operation-chart .canvas")).toEqual([0]);
    await chart.getByRole("button", { name: "Zoom in" }).click();
    expect((await overflowOf("#operation-chart .canvas"))[0]).toBeGreaterThan(0);
    await chart.locator(".caption").click();
    await chart.locator("svg").waitFor({ state: "hidden" });
  },
);

it("saves what it holds after the program has ended, up to the last event", async () => {
  const { client, inspector } = await inspected();
  const page = await visit(inspector.url);
  await page.locator("#connection.live").waitFor();
  const heard: unknown[] = [];
  client.on("transition", (event) => heard.push(event));
  await (await client.sandboxes.create()).destroy();
  await inspector.close();
  await page.locator("#connection.disconnected").waitFor();

  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Save history" }).click();
  const lines = (await readFile(await (await download).path(), "utf8")).trim().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toEqual(heard);
});

it("follows a run in eight tabs at once", async () => {
  const { client, inspector } = await inspected();
  const tabs = [];
  while (tabs.length < 8) tabs.push(await visit(inspector.url));
  const box = await client.sandboxes.create();
  for (const tab of tabs) await rows(tab).toEqual([box.id, "running"]);
});
