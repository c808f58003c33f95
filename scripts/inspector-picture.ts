// Takes the manual's picture of the inspector, from a short run on the Daytona simulator.
//
//   npm run inspector-picture [-- file width]
import { Beachside } from "beachside";
import { startInspector } from "beachside/inspector";
import { startDaytonaSimulator } from "beachside/simulators";
import { chromium } from "playwright-core";

const [path = "docs/images/inspector.png", width = "1280"] = process.argv.slice(2);

await using simulator = await startDaytonaSimulator();
await using client = await Beachside.connect(simulator.adapter(), { reconcileSeconds: 0 });
await using inspector = await startInspector(client);
await client.volumes.create({ name: "cache" });
const tests = await client.sandboxes.create({ labels: { job: "test" } });
const build = await client.sandboxes.create({ labels: { job: "build" } });
await tests.writeTextFile("check.py", "raise SystemExit(2)");
await Promise.allSettled([
  tests.exec("python3 check.py"),
  tests.exec("sleep 60", { deadlineSeconds: 1 }),
  build.exec("ls"),
]);
const release = simulator.outside.hold();
simulator.inject({ kind: "drop-after", action: "suspend" });
await Promise.allSettled([build.suspend()]);

const executablePath = process.env.CHROMIUM ?? "/usr/bin/chromium";
await using browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: Number(width), height: 720 } });
await page.goto(inspector.url);
await page.locator(".doubt").waitFor();
await page.screenshot({ path, fullPage: true });
release();
