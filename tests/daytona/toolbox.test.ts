import { describe, expect, onTestFinished, test, vi } from "vitest";
import { trustedToolbox } from "../../src/adapters/daytona/toolbox.js";
import { connected, failure, listen, sh, simulate } from "./support.js";

const MiB = 1024 * 1024;

test("a plain command, a small overwrite and a small read are at most one request each", async () => {
  const { client, requestsOf } = await connected();
  const box = await client.sandboxes.create();
  for (const call of [
    () => box.exec(["echo", "hi"]),
    () => box.writeTextFile("a", "text", { overwrite: true }),
    () => box.readTextFile("a"),
  ]) {
    // The channel opens beside these calls, and then carries them.
    const requests = (await requestsOf(call)).filter((name) => !name.includes("/proxy/"));
    expect([[], ["POST /process/execute"]]).toContainEqual(requests);
  }
});

test("100 commands append 100 lines although the proxy replays every one", async () => {
  const { sim, connect, frontToolbox, raw } = await simulate({ replayPosts: true });
  // A hop that gathers a chunked body gives it the length that makes it replayable.
  const client = await connect({ trustedOrigins: [await frontToolbox((pass) => pass())] });
  const box = await client.sandboxes.create();
  const lines = Array.from({ length: 100 }, (_, index) => `${index}\n`);
  for (let start = 0; start < 100; start += 10) {
    const append = (line: string) => box.exec(sh(`echo ${line.trim()} | tee -a /tmp/lines`));
    const batch = lines.slice(start, start + 10);
    expect((await Promise.all(batch.map(append))).map((out) => out.stdoutText())).toEqual(batch);
  }
  expect((await box.readTextFile("/tmp/lines")).split(/(?<=\n)/).sort()).toEqual(lines.sort());

  // The same proxy does run a bare command twice.
  const { toolboxProxyUrl } = await raw("GET", `/sandbox/${box.id}`);
  await fetch(`${toolboxProxyUrl}/${box.id}/process/execute`, {
    method: "POST",
    headers: { authorization: `Bearer ${sim.apiKey}`, "content-type": "application/json" },
    body: JSON.stringify({ command: "echo x >> /tmp/bare" }),
  });
  await expect.poll(() => box.readTextFile("/tmp/bare"), { timeout: 60_000 }).toBe("x\nx\n");
});

test("a file of 16 MiB goes up and comes back exactly, and a larger one is refused", async () => {
  const { client, refuses } = await connected();
  const box = await client.sandboxes.create();
  const bytes = Buffer.alloc(16 * MiB, "\xff\0\r\n--DAYTONA-FILE-BOUNDARY\r\n", "latin1");
  const maxBytes = 16 * MiB;
  await box.writeFile("big", bytes, { maxBytes });
  expect(bytes.equals(await box.readFile("big", { maxBytes }))).toBe(true);
  await refuses(
    () => box.readFile("big", { maxBytes: maxBytes - 1 }),
    "OUTPUT_CAPACITY",
    /maxBytes/,
  );
});

describe.each(["older", "newer"] as const)("on the %s server, a command to a sandbox", (server) => {
  test.each([400, 404])("that was stopped (%i) does not run or wake it", async (stoppedStatus) => {
    const { sim, client, refuses } = await connected({}, { server, stoppedStatus });
    const box = await client.sandboxes.create();
    await sim.outside.stop(box.id);
    await refuses(() => box.exec(["true"]), "UNAVAILABLE", "resume()");
    expect([box.state, sim.resources().sandboxes[0]?.phase]).toEqual(["archived", "stopped"]);
  });

  test("that is gone does not blame the key", async () => {
    const { sim, client, refuses } = await connected({}, { server });
    const box = await client.sandboxes.create();
    await sim.outside.remove(box.id);
    await refuses(() => box.exec(["true"]), "NOT_FOUND", "it is deleted");
    expect(sim.requests.find(({ action }) => action === "exec")?.status).toBe(401);
  });
});

test.each([401, 404])("a stray toolbox %i is no bad key and no missing file", async (status) => {
  const { sim, client, refuses } = await connected({}, {}, { reconcileSeconds: 0 });
  const box = await client.sandboxes.create();
  sim.inject({ kind: "refuse", action: "exec", status, times: Infinity });
  await refuses(() => box.fileExists("anything"), "UNAVAILABLE", `${status}`);
  expect(box.state).toBe("running");
});

test("a command that a stop cuts off is not replayed into a refusal that claims no effect", async () => {
  const { sim, connect, frontToolbox } = await simulate();
  const hop = await frontToolbox(async (pass, { headers }) => {
    await pass();
    await sim.outside.stop(box.id);
    return headers["content-length"] ? pass() : new Response(null, { status: 502 });
  });
  const client = await connect({ trustedOrigins: [hop] });
  const box = await client.sandboxes.create();
  // However long it takes, the refusal counts as prompt.
  onTestFinished(() => void vi.restoreAllMocks());
  vi.spyOn(performance, "now").mockReturnValue(performance.now());
  expect(await failure(box.exec(["true"]))).toMatchObject({ effect: "unknown" });
});

test("a refusal that comes late may be of a replay, so it does not prove that nothing ran", async () => {
  const { sim, client } = await connected({}, {}, { reconcileSeconds: 0 });
  const box = await client.sandboxes.create();
  await sim.outside.stop(box.id);
  const now = performance.now.bind(performance);
  onTestFinished(() => void vi.restoreAllMocks());
  const tenSecondsPass = () => {
    vi.spyOn(performance, "now").mockImplementation(() => now() + 10_000);
    return true;
  };
  sim.inject({ kind: "delay", ms: 0, action: "exec", when: tenSecondsPass });
  expect(await failure(box.exec(["true"]))).toMatchObject({ effect: "unknown" });
});

test("a preview needs its token, and is refused once the sandbox is public", async () => {
  const { client, connect, amending, refuses } = await connected();
  const box = await client.sandboxes.create();
  await box.writeTextFile("index.html", "served");
  await box.processes.start(sh("exec python3 -m http.server 3000"));
  await box.waitForPort(3000);
  const { access, url, headers } = await box.preview(3000);
  expect([access, Object.keys(headers!)]).toEqual(["protected", ["x-daytona-preview-token"]]);
  expect(await (await fetch(url, { headers, redirect: "error" })).text()).toBe("served");
  expect((await fetch(url, { redirect: "manual" })).status).toBe(307);

  const { sandboxes } = await connect({ endpoint: await amending({ public: true }) });
  const opened = await sandboxes.get(box.reference);
  await refuses(() => opened.preview(3000), "CONFLICT", "made public");
});

describe("the key", () => {
  test.each([301, 302, 307, 308])("does not follow a %i from the API", async (status) => {
    const { connect, refuses } = await simulate();
    const elsewhere = await listen();
    const { url } = await listen((_request, response) =>
      response.writeHead(status, { location: elsewhere.url }).end(),
    );
    await refuses(() => connect({ endpoint: url }), "UNAVAILABLE", "redirect");
    expect(elsewhere.keys).toEqual([]);
  });

  test("goes to another toolbox only when that is trusted, and no further", async () => {
    const elsewhere = await listen();
    const toolbox = await listen((_request, response) =>
      response.writeHead(307, { location: elsewhere.url }).end(),
    );
    const { sim, client, connect, refuses } = await connected({}, { toolboxProxyUrl: toolbox.url });
    const box = await client.sandboxes.create();
    await refuses(() => box.exec(["true"]), "FORBIDDEN", "trustedOrigins");
    expect(toolbox.keys).toEqual([]);

    const trusting = await connect({ trustedOrigins: [`${toolbox.url}/`] });
    const same = await trusting.sandboxes.get(box.reference);
    await refuses(() => same.exec(["true"]), "UNAVAILABLE", "redirect");
    expect(toolbox.keys).toContain(`Bearer ${sim.apiKey}`);
    expect(elsewhere.keys).toEqual([]);
  });

  // These only compare text. Nothing is sent.
  const cloud = { endpoint: "https://app.daytona.io/api", trustedOrigins: [] };

  test("is trusted to Daytona's own toolbox proxy", () => {
    const address = "https://proxy.app.daytona.io/toolbox";
    expect(trustedToolbox(`${address}/`, cloud)).toBe(address);
  });

  test.each([
    "http://proxy.app.daytona.io/toolbox",
    "https://proxy.app.daytona.io:8443/toolbox",
    "https://proxy.app.daytona.io.invalid/toolbox",
    "https://proxy.app.daytona.io@other.invalid/toolbox",
    "https://3000-sandbox.proxy.app.daytona.io/toolbox",
  ])("is not trusted to %s", (address) => {
    expect(() => trustedToolbox(address, cloud)).toThrow("not trusted");
  });
});
