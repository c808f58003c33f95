import type { TransitionEvent } from "beachside";
import { openHistory } from "beachside/inspector";
import { type Browser, type BrowserContext, chromium, type Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { jsonLines, temporaryFile } from "./support.js";

const PATIENCE = { timeout: 60_000 };

export const texts = (page: Page, selector: string) =>
  expect.poll(() => page.locator(selector).allTextContents(), PATIENCE);

/** One Chromium for the file. Its pages are tabs of one profile, and so share its connections. */
export function useBrowser() {
  let browser: Browser;
  let profile: BrowserContext;
  beforeAll(async () => {
    const executablePath = process.env.CHROMIUM ?? "/usr/bin/chromium";
    browser = await chromium.launch({ executablePath });
    profile = await browser.newContext({
      viewport: { width: 1280, height: 720 },
      permissions: ["clipboard-read", "clipboard-write"],
    });
  });
  afterAll(() => browser.close());

  /** Fails the test if the page throws, breaks its own policy, or asks any other server for anything. */
  async function visit(url: string) {
    const page = await profile.newPage();
    const problems: string[] = [];
    page.setDefaultTimeout(PATIENCE.timeout);
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (line) => /policy|trusted/i.test(line.text()) && problems.push(line.text()));
    page.on("request", (sent) => sent.url().startsWith(url) || problems.push(sent.url()));
    onTestFinished(async () => {
      await page.close();
      expect(problems).toEqual([]);
    });
    await page.goto(url);
    return page;
  }

  async function visitSaved(transitions: readonly TransitionEvent[]) {
    const inspector = await openHistory(await temporaryFile(jsonLines(transitions)));
    onTestFinished(() => inspector.close());
    const page = await visit(inspector.url);
    await page.locator("#connection.saved").waitFor();
    return page;
  }

  return { visit, visitSaved };
}
