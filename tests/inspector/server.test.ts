import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { type IncomingMessage, request, type RequestOptions } from "node:http";
import { text } from "node:stream/consumers";
import { type Inspector, startInspector } from "beachside/inspector";
import { expect, it } from "vitest";
import { WebSocket } from "ws";
import { inspected, temporaryFile } from "./support.js";

async function ask(url: string, options: RequestOptions = {}) {
  const [response] = (await once(request(url, { agent: false, ...options }).end(), "response")) as [
    IncomingMessage,
  ];
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

async function savedBy(inspector: Inspector) {
  const path = await temporaryFile();
  await inspector.save(path);
  return readFile(path, "utf8");
}

it("listens on loopback, under a token that is new each time", async () => {
  const { client, inspector } = await inspected();
  await using second = await startInspector(client);
  expect(inspector.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/$/);
  expect(new URL(second.url).pathname).not.toBe(new URL(inspector.url).pathname);
});

it("answers nothing without the token", async () => {
  const { origin, pathname } = new URL((await inspected()).inspector.url);
  const wrong = ["/", `/${"0".repeat(32)}/`, `${pathname.slice(0, -2)}/`, `/${"é".repeat(32)}/`];
  for (const path of wrong.flatMap((base) => ["", "main.js"].map((file) => base + file))) {
    const { status, body } = await ask(origin + path);
    expect({ path, status, body }).toEqual({
      path,
      status: 403,
      body: expect.stringContaining("whole URL"),
    });
  }
  expect((await ask(origin + pathname.slice(0, -1))).headers.location).toBe(pathname);
});

it("answers only to a loopback Host, on any port", async () => {
  const { url } = (await inspected()).inspector;
  const statusFor = async (host: string) => (await ask(url, { headers: { host } })).status;
  expect(await statusFor("localhost:9000")).toBe(200);
  expect(await statusFor("example.test")).toBe(403);
  expect(await statusFor("127.0.0.1.example.test")).toBe(403);
  expect(await statusFor("notlocalhost")).toBe(403);
});

it("feeds no socket without the token, or under another Host", async () => {
  const { url } = (await inspected()).inspector;
  const refusalOf = async (socket: WebSocket) => (await once(socket, "error"))[0].message;
  expect(await refusalOf(new WebSocket(new URL("/events", url)))).toContain("403");
  const headers = { host: "example.test" };
  expect(await refusalOf(new WebSocket(`${url}events`, { headers }))).toContain("403");
});

it("is read-only, and lets the page load only its own files", async () => {
  const { url } = (await inspected()).inspector;
  for (const method of ["POST", "PUT", "DELETE"])
    expect((await ask(url, { method })).status).toBe(405);
  expect((await ask(`${url}constructor`)).status).toBe(404);
  const { headers } = await ask(url);
  expect(headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(headers["content-security-policy"]).not.toContain("unsafe");
  expect(headers).toMatchObject({ "referrer-policy": "no-referrer", "cache-control": "no-store" });
});

it("holds no key, variable or command, even when the provider echoes them", async () => {
  const { simulator, client, inspector } = await inspected();
  const env = { TOKEN: "variable-secret" };
  const box = await client.sandboxes.create({ env });
  simulator.inject({
    kind: "refuse",
    action: "create",
    status: 400,
    message: `echo ${simulator.apiKey} variable-secret`,
  });
  await expect(client.sandboxes.create({ env })).rejects.toThrow("echo");
  simulator.inject({ kind: "drop-before", action: "exec" });
  const command = { kind: "argv", argv: ["echo", "argument-secret"] } as const;
  await expect(box.exec({ command, env: { OTHER: "command-secret" } })).rejects.toThrow();

  const body = await savedBy(inspector);
  expect(body).toContain("echo [redacted] [redacted]");
  expect(body).toContain('"reference":');
  expect(body).not.toContain(simulator.apiKey);
  expect(body).not.toContain("-secret");
});

it("starts from what the client already holds, and sends the provider nothing", async () => {
  const { simulator, client } = await inspected();
  const box = await client.sandboxes.create({ labels: { team: "a" } });
  simulator.clearRecords();
  await using late = await startInspector(client);
  const body = await savedBy(late);
  expect(JSON.parse(body)).toMatchObject({ id: box.id, to: "running", labels: { team: "a" } });
  expect(simulator.requests).toEqual([]);
});

it("closes with a page attached, stops recording, and can still save", async () => {
  const { client, inspector } = await inspected();
  const box = await client.sandboxes.create();
  const page = new WebSocket(`${inspector.url}events`);
  await once(page, "message");
  await Promise.all([once(page, "close"), inspector.close(), inspector.close()]);
  await box.destroy();

  const path = await temporaryFile();
  await inspector.save(path);
  expect(await readFile(path, "utf8")).toContain('"to":"running"');
  expect(await readFile(path, "utf8")).not.toContain("deleting");
  await expect(inspector.save(`${path}/x`)).rejects.toThrow("Cannot write the history");
});

it("leaves the application's Request and Response alone", async () => {
  await inspected();
  expect(Object.getPrototypeOf(await fetch("data:,"))).toBe(Response.prototype);
});

it("explains a wrong client, a wrong option and a port in use", async () => {
  const { client, inspector } = await inspected();
  await expect(startInspector(Promise.resolve(client) as never)).rejects.toThrow(
    "await Beachside.connect",
  );
  await expect(startInspector(client, { maxEvents: 0 })).rejects.toThrow("maxEvents");
  await expect(
    startInspector(client, { port: Number(new URL(inspector.url).port) }),
  ).rejects.toMatchObject({
    code: "UNAVAILABLE",
    effect: "none",
    reason: "EADDRINUSE",
  });
});
