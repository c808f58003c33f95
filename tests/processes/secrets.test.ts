// `waitForPort` quotes the log of a process that has exited, and a log can show any variable.
import type { SandboxHandle } from "beachside";
import { expect, test } from "vitest";
import { account, failure } from "../fleets/support.js";

const TOKEN = "sk-live-0123456789abcdef";

async function messageAfter(box: SandboxHandle, command: string, env = {}) {
  const process = await box.processes.start({ command, env });
  return (await failure(box.waitForPort(1, { process }))).message;
}

test("a log is quoted only by a client that knows the sandbox's env", async () => {
  await using rig = await account("daytona");
  const command = 'echo "bad token $TOKEN"';
  const box = await rig.client.sandboxes.getOrCreate("k", { env: { TOKEN } });
  await rig.client.sandboxes.getOrCreate("k");
  expect(await messageAfter(box, command)).toContain("bad token [redacted]");

  const other = await rig.connect();
  const reopened = await other.sandboxes.get(box.reference);
  expect(await messageAfter(reopened, command)).not.toContain("bad token");
  const joined = await other.sandboxes.getOrCreate("k", { env: { TOKEN: "another" } });
  expect(await messageAfter(joined, command)).not.toContain("bad token");
});

test.for([
  ["characters", TOKEN, 'echo "$KEY"; printf %585s end'],
  ["lines", `${TOKEN}\n`.repeat(30), 'echo "$KEY"; echo end'],
])("a secret that the limit on %s cuts through is still hidden", async ([, KEY, command]) => {
  await using rig = await account("daytona");
  const message = await messageAfter(await rig.client.sandboxes.create(), command!, { KEY });
  expect(message).toMatch(/\[redacted]\s+end/);
  expect(message).not.toContain("abcdef");
});
