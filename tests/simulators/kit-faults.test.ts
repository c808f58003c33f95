import { startDaytonaSimulator } from "beachside/simulators";
import { describe, expect, test } from "vitest";
import { daytonaRig, until } from "./daytona-rig.js";

describe("each kind of fault", () => {
  test("refuse answers in the provider's own words and applies nothing", async () => {
    const { api, simulator } = await daytonaRig();
    simulator.inject({ kind: "refuse", status: 429, retryAfterSeconds: 7 });
    const { body, headers } = await api("POST /sandbox", {});
    expect(body).toMatchObject({ statusCode: 429, error: "Too Many Requests" });
    expect([headers.get("retry-after-sandbox-create"), headers.get("retry-after")]).toEqual([
      "7",
      null,
    ]);
    expect(simulator.effects).toEqual([]);
    expect(simulator.requests).toMatchObject([
      { operation: "POST /sandbox", action: "create", status: 429, fault: "refuse" },
    ]);
  });

  test.for([
    ["drop-before", 0],
    ["drop-after", 1],
  ] as const)("%s loses the connection with %i applied", async ([kind, applied]) => {
    const { send, simulator } = await daytonaRig();
    simulator.inject({ kind });
    await expect(send("POST /api/sandbox", {})).rejects.toThrow("fetch failed");
    expect(simulator.effects).toHaveLength(applied);
  });

  test.for([
    [{ kind: "hang" }, 0],
    [{ kind: "hang", stage: "after" }, 1],
    [{ kind: "delay", ms: 600_000 }, 0],
    [{ kind: "delay", ms: 600_000, stage: "after" }, 1],
  ] as const)("%o keeps the client waiting with %i applied", async ([fault, applied]) => {
    const { api, send, simulator } = await daytonaRig();
    simulator.inject(fault);
    const giveUp = new AbortController();
    const waiting = send("POST /api/volumes", { name: "v" }, { signal: giveUp.signal });
    await until(() =>
      expect([simulator.requests.length, simulator.effects.length]).toEqual([1, applied]),
    );
    expect((await api("GET /volumes")).body).toHaveLength(applied);
    expect(simulator.requests[0]?.open).toBe(true);
    giveUp.abort();
    await expect(waiting).rejects.toThrow("abort");
    await until(() => expect(simulator.requests[0]?.open).toBe(false));
  });

  test("a delayed request lands although its client has given up", async () => {
    const { send, simulator } = await daytonaRig();
    const giveUp = new AbortController();
    const when = () => Boolean(setImmediate(() => giveUp.abort()));
    simulator.inject({ kind: "delay", ms: 200, when });
    await expect(send("POST /api/sandbox", {}, { signal: giveUp.signal })).rejects.toThrow("abort");
    await until(() => expect(simulator.effects).toHaveLength(1));
  });

  test("a hang after the headers lasts until the simulator closes", async () => {
    const { send, simulator } = await daytonaRig();
    simulator.inject({ kind: "hang", stage: "headers" });
    const reply = await send("POST /api/sandbox", {});
    expect([reply.status, simulator.effects.length]).toEqual([200, 1]);
    await Promise.all([expect(reply.text()).rejects.toThrow("terminated"), simulator.close()]);
  });

  test("cut delivers the start of the body and then drops", async () => {
    const { send, simulator } = await daytonaRig();
    simulator.inject({ kind: "cut" });
    const reply = await send("POST /api/sandbox", {});
    await expect(reply.text()).rejects.toThrow("terminated");
    expect([reply.status, simulator.effects.length]).toEqual([200, 1]);
  });

  test("garble damages a complete reply in the way asked for", async () => {
    const { create, send, simulator } = await daytonaRig();
    const id = await create({ labels: { state: "mine" } });
    const read = async () => (await send(`GET /api/sandbox/${id}`)).text();
    const whole = await read();
    const ways = ["truncated", "html", "oversized", "unknown-fields", "unknown-state"] as const;
    for (const as of ways) simulator.inject({ kind: "garble", as });
    expect(await read()).toBe(whole.slice(0, whole.length / 2));
    expect(await read()).toMatch(/^<!doctype html>/);
    expect((await read()).length).toBeGreaterThan(64 * 2 ** 20);
    expect(JSON.parse(await read())).toEqual({
      ...JSON.parse(whole),
      addedLater: expect.anything(),
    });
    expect(JSON.parse(await read())).toEqual({ ...JSON.parse(whole), state: "recalibrating" });
  });

  test("end-early waits for a command, runs it, and reports no exit status", async () => {
    const { create, exec, simulator } = await daytonaRig();
    simulator.inject({ kind: "end-early" });
    const id = await create();
    expect((await exec(id, "echo ran | tee log")).body).toEqual({ result: "" });
    expect((await exec(id, "cat log")).body).toEqual({ exitCode: 0, result: "ran\n" });
  });

  test("sever drops a connection in the middle of a command, until it is removed", async () => {
    const { create, exec, simulator } = await daytonaRig();
    const id = await create();
    const running = exec(id, "sleep 600");
    await until(() => expect(simulator.requests).toHaveLength(2));
    const remove = simulator.inject({ kind: "sever", afterMs: 20 });
    await expect(running).rejects.toThrow("fetch failed");
    await until(() => expect(simulator.requests[1]?.fault).toBe("sever"));
    remove();
    await until(async () => expect((await exec(id, "sleep 0.1")).status).toBe(200));
  });
});

describe("choosing requests", () => {
  const refuse = { kind: "refuse", status: 503 } as const;
  const struck = async ({ api }: Awaited<ReturnType<typeof daytonaRig>>, count: number) => {
    let pattern = "";
    while (pattern.length < count)
      pattern += (await api("GET /regions")).status === 200 ? "." : "x";
    return pattern;
  };

  test("skip and times count only the requests that match", async () => {
    const rig = await daytonaRig();
    rig.simulator.inject({ ...refuse, action: "create" });
    rig.simulator.inject({ ...refuse, when: () => false });
    rig.simulator.inject({ ...refuse, operation: "GET /regions", skip: 1, times: 2 });
    await rig.api("GET /volumes");
    expect(await struck(rig, 5)).toBe(".xx..");
  });

  test("a seed strikes the same requests each time, until healed", async () => {
    const rig = await daytonaRig();
    const patterns = [];
    for (const seed of [1, 1, 2]) {
      rig.simulator.inject({ ...refuse, probability: 0.5, seed });
      patterns.push(await struck(rig, 24));
      rig.simulator.heal();
    }
    expect(patterns[0]).toMatch(/x\.+x/);
    expect([patterns[1] === patterns[0], patterns[2] === patterns[0]]).toEqual([true, false]);
    expect(await struck(rig, 8)).toBe("........");
  });

  test("a rate limit refuses its actions until the window ends", async () => {
    const rig = await daytonaRig({
      rateLimit: { requests: 2, perSeconds: 600, actions: ["read"] },
    });
    await rig.create();
    expect(await struck(rig, 3)).toBe("..x");
    const { headers } = await rig.api("GET /regions");
    await rig.simulator.clock.advance(Number(headers.get("retry-after-authenticated")));
    expect(await struck(rig, 3)).toBe("..x");
  });

  test("a misspelt fault or option is refused, not ignored", async () => {
    const { simulator } = await daytonaRig();
    expect(() => simulator.inject({ kind: "drop" } as never)).toThrow(/Invalid fault: kind/);
    expect(() => simulator.inject({ ...refuse, operation: "GET /region" })).toThrow("GET /regions");
    await expect(startDaytonaSimulator({ latency: 5 } as never)).rejects.toThrow("latency");
    await expect(simulator.outside.stop("nothing")).rejects.toMatchObject({ code: "NOT_FOUND" });
  });
});
