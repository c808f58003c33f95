// Replies that Boat is allowed to give and the simulator never does.
import { expect, test } from "vitest";
import { BoatApi } from "../../src/adapters/boat/api.js";
import { sandboxPort } from "../../src/adapters/boat/sandboxes.js";
import { configSchema } from "../../src/adapters/boat/settings.js";
import { call, failure, refusal } from "./support.js";

function answering(status: number, body: object | string) {
  const urls: string[] = [];
  const bytes = Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
  const send = async ({ what, url }: { what: string; url: string }) => {
    urls.push(url);
    return { what, status, headers: {}, body: bytes };
  };
  const api = new BoatApi(
    {
      send,
      upgrade: () => Promise.reject(new Error("Not used.")),
      openWebSocket: () => expect.unreachable(),
      close: async () => {},
    },
    "https://boat.invalid",
    "boat_key",
  );
  return { api, urls, port: sandboxPort(api, configSchema.parse({ network: "internet" }), "me") };
}

test.for([{ retryable: true }, { error: { details: { retryable: true } } }])(
  "a 502 with %j proves that a command never ran, and nothing about a stop",
  async (flag) => {
    const { api } = answering(502, { code: "boat_direct_failed", message: "Busy", ...flag });
    const command = api.command("bx_1", { command: "true", timeoutSeconds: 1 }, call);
    await refusal(command, "UNAVAILABLE", /Busy/);
    expect((await failure(api.stop("bx_1", call))).effect).toBe("unknown");
  },
);

test("resume_failed is not taken as proof that nothing happened", async () => {
  const { api } = answering(409, { code: "resume_failed", message: "Failed" });
  expect((await failure(api.resume("bx_1", 60, call))).effect).toBe("unknown");
});

test.for(["retryAfter", "retryAfterSeconds"])(
  "a wait given only as %s is reported",
  async (key) => {
    const { api } = answering(429, { code: "rate_limited", message: "Slow down", [key]: 9 });
    expect((await failure(api.me(call))).retryAfterSeconds).toBe(9);
  },
);

test("a proxy's 404 does not mean that the sandbox is gone", async () => {
  const { port } = answering(404, "<h1>Not Found</h1>");
  await refusal(port.get("bx_1", call), "UNAVAILABLE", /not Boat's/);
});

test.for([
  [{ access: "owner", team: { id: "t" } }, true],
  [{ access: "view" }, false],
  [{ createdById: "other", access: "owner" }, false],
  [{ team: { id: "t" } }, false],
  [{ team: null }, true],
] as const)("a sandbox with %j is in scope: %s", async ([fields, expected]) => {
  const { port } = answering(200, { sandbox: { id: "bx_1", state: "idle", ...fields } });
  expect((await port.get("bx_1", call)) !== null).toBe(expected);
});

test.for([
  { kind: "sandbox", targetId: "bx_2" },
  { kind: "snapshot", targetId: "bx_1" },
])("the deletion of %j confirms nothing of bx_1", async (target) => {
  const { port } = answering(200, { operation: { id: "op", status: "completed", ...target } });
  expect((await failure(port.isDestroyed!("bx_1", "op", call))).effect).toBe("unknown");
});

test("a file is not sent to a signed URL in the clear", async () => {
  const { api, urls } = answering(200, { size: 1 });
  const upload = api.writeSigned("http://machine.invalid/?token=t", Uint8Array.of(1), call);
  await refusal(upload, "UNAVAILABLE", /not HTTPS/);
  expect(urls).toEqual([]);
});

test("stop_failed as a server's fault is not taken as proof that no stop began", async () => {
  const { api } = answering(500, { code: "stop_failed", message: "Failed" });
  expect((await failure(api.stop("bx_1", call))).effect).toBe("unknown");
});

test("any of Boat's 403s on reading a deletion leaves the sandbox's 404 to settle it", async () => {
  const { port } = answering(403, { code: "api_key_sandbox_forbidden", message: "No" });
  expect(await port.isDestroyed!("bx_1", "op", call)).toBe(true);
});
