// What a command's caller sees when the network or the provider lets it down.
import { NoExitCodeError, OutcomeUnknownError, WaitAbortedError } from "beachside";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import {
  account,
  cloud,
  failure,
  PROVIDERS,
  sh,
  startCommand,
  until,
  untilFile,
} from "../fleets/support.js";
import { withoutChannels } from "../support/channels.js";
import { CLOUDS } from "../support/providers.js";

withoutChannels();

describe.concurrent.each(CLOUDS)("a command on %s", (name) => {
  it("runs once to its end behind a proxy that cuts every connection after a second", async () => {
    await using rig = await cloud(name);
    const box = await rig.client.sandboxes.create();
    const script = `echo x >>launches; ${untilFile("go")}; for i in 1 2 3; do echo $i; sleep 1; done`;
    let isOver = false;
    const command = box.exec(sh(script)).finally(() => (isOver = true));
    const cuts = () => rig.sent("exec").filter(({ fault }) => fault === "sever").length;
    // A command that is cut on its way in is rightly not sent again, so none is sent meanwhile.
    await box.exec(sh(untilFile("launches")));
    const spare = rig.sim.inject({ kind: "sever", afterMs: 1000 });
    await until(() => cuts() > 0);
    spare();
    await box.exec(["touch", "go"]);
    // On a machine too busy to answer anything within a second, the proxy relents in the end.
    rig.sim.inject({ kind: "sever", afterMs: 1000 });
    await until(() => isOver || cuts() > 10);
    rig.sim.heal();

    const output = await command;
    expect([output.stdoutText(), output.exitCode]).toEqual(["1\n2\n3\n", 0]);
    expect(await box.readTextFile("launches")).toBe("x\n");
  });

  it("gets its real exit code when the reply ends cleanly without one", async () => {
    await using rig = await cloud(name);
    const box = await rig.client.sandboxes.create();
    for (const code of [0, 7]) {
      rig.sim.inject({ kind: "end-early" });
      const output = await box.exec(sh(`echo out; exit ${code}`), { check: false });
      expect([output.stdoutText(), output.exitCode]).toEqual(["out\n", code]);
    }
    expect(rig.sent("exec").filter(({ fault }) => fault === "end-early")).toHaveLength(2);
  });

  it("is given no exit code when no reply ever holds one", async () => {
    await using rig = await cloud(name);
    const box = await (await rig.connect({ reconcileSeconds: 0 })).sandboxes.create();
    rig.sim.inject({ kind: "end-early", times: Infinity });
    const error = await failure(box.exec(["true"]));
    expect([OutcomeUnknownError, NoExitCodeError]).toContain(error.constructor);
    expect(error.effect).toBe("unknown");
  });

  it("runs once and gives its result when the reply to its start is lost", async () => {
    await using rig = await cloud(name);
    const box = await rig.client.sandboxes.create();
    rig.sim.inject({ kind: "drop-after", action: "exec" });
    expect((await box.exec(sh("echo x >>/tmp/n; exit 3"), { check: false })).exitCode).toBe(3);
    expect(rig.sent("exec")[0]?.fault).toBe("drop-after");
    expect(await box.readTextFile("/tmp/n")).toBe("x\n");
  });

  it("is recovered by another client when its own gives up on a lost reply", async () => {
    await using rig = await cloud(name);
    const box = await (await rig.connect({ reconcileSeconds: 0 })).sandboxes.create();
    rig.sim.inject({ kind: "drop-after", action: "exec" });
    const error = await failure(box.exec(sh("echo x >>/tmp/n; exit 3"), { check: false }));
    expect(error).toBeInstanceOf(OutcomeUnknownError);

    const recovered = await rig.client.recover(JSON.parse(JSON.stringify(error.reference)));
    expect(await recovered.wait()).toMatchObject({ exitCode: 3 });
    expect(await box.readTextFile("/tmp/n")).toBe("x\n");
  });

  it("can be aborted in the middle of a reply, which releases the connection", async () => {
    await using rig = await cloud(name);
    const box = await rig.client.sandboxes.create();
    rig.sim.inject({ kind: "hang", stage: "headers", action: "exec" });
    const abort = new AbortController();
    const ending = box.exec(sh(`: >up; ${untilFile("go")}`), { signal: abort.signal });
    ending.catch(() => {});
    const find = () => rig.sent("exec").find(({ fault }) => fault === "hang");
    await until(find);
    await box.exec(sh(untilFile("up")));
    const hung = find();
    expect(hung?.open).toBe(true);
    abort.abort();

    const error = await failure(ending);
    expect(error).toBeInstanceOf(WaitAbortedError);
    expect(error).toMatchObject({ effect: "unknown", reference: { operation: "exec" } });
    await until(() => !hung?.open);
  });

  it("says that nothing ran in a sandbox that the provider stopped, which then resumes", async () => {
    await using rig = await cloud(name);
    const box = await rig.client.sandboxes.create();
    await box.exec(["true"]);
    await rig.sim.outside.stop(box.id);
    expect(await failure(box.exec(["touch", "ran"]))).toMatchObject({
      code: "UNAVAILABLE",
      effect: "none",
      message: expect.stringContaining("resume()"),
    });
    expect(box.state).toBe(name === "e2b" ? "paused" : "archived");
    await box.resume();
    expect(await box.fileExists("ran")).toBe(false);
  });

  // boxd's protocol has nowhere to name a delay.
  const retryAfterSeconds = name === "boxd" ? undefined : 1;
  const tooMany = { kind: "refuse", status: 429, retryAfterSeconds: 1, action: "exec" } as const;

  it("reports a rate limit as such, after one request", async () => {
    await using rig = await cloud(name);
    const box = await rig.client.sandboxes.create();
    rig.sim.clearRecords();
    rig.sim.inject(tooMany);
    const error = await failure(box.exec(["echo", "hi"], { check: false }));
    expect([error.code, error.effect]).toEqual(["RATE_LIMIT", "none"]);
    expect([error.retryAfterSeconds, error.output]).toEqual([retryAfterSeconds, undefined]);
    expect(rig.sim.requests).toHaveLength(1);
  });

  it("is sent again with retryRefusals, no sooner than the provider asked", async () => {
    await using rig = await cloud(name);
    const box = await (await rig.connect({ retryRefusals: true })).sandboxes.create();
    rig.sim.clearRecords();
    rig.sim.inject(tooMany);
    expect((await box.exec(["echo", "hi"])).stdoutText()).toBe("hi\n");
    const [refused, accepted, ...others] = rig.sim.requests;
    expect(others).toEqual([]);
    // A lower bound, which no load can break. Timers may be a few milliseconds early.
    expect(accepted!.at - refused!.at).toBeGreaterThan((retryAfterSeconds ?? 0) * 950);
  });
});

describe.concurrent.each(PROVIDERS)("an aborted command on %s", (name) => {
  const IS_ALIVE = sh('kill -0 "$(cat pid)"');

  it("runs on, and its reference gives the result", async () => {
    await using rig = await account(name);
    const box = await rig.client.sandboxes.create();
    const abort = new AbortController();
    const { ending } = await startCommand(box, { signal: abort.signal });
    abort.abort();
    const { reference } = await failure(ending);
    await box.exec(IS_ALIVE);
    await box.writeTextFile("go", "");
    const recovered = await (await rig.connect()).recover(reference!);
    expect(await recovered.wait()).toMatchObject({
      stdout: new TextEncoder().encode("finished\n"),
    });
  });

  it('is killed with onAbort: "terminate", even if the client closes at once', async () => {
    await using rig = await account(name);
    const owner = await rig.connect();
    const box = await owner.sandboxes.create();
    const abort = new AbortController();
    const { ending } = await startCommand(box, { signal: abort.signal, onAbort: "terminate" });
    abort.abort();
    expect(await failure(ending)).toBeInstanceOf(WaitAbortedError);
    await owner.close();
    const same = await rig.client.sandboxes.get(box.reference);
    await until(async () => (await same.exec(IS_ALIVE, { check: false })).exitCode !== 0);
  });
});

describe.each(CLOUDS)("a 90 s command in a sandbox with 60 s to live on %s", (name) => {
  async function ninetySeconds(keepAlive: boolean) {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    await using rig = await cloud(name);
    const lifecycle = { lifetimeSeconds: 60, keepAlive };
    const box = await rig.client.sandboxes.create({ lifecycle });
    const { ending } = await startCommand(box);
    for (let passed = 0; passed < 90; passed += 3) {
      await rig.sim.clock.advance(3);
      vi.advanceTimersByTime(3000);
      // A round trip a step, so that a renewal under way keeps up with the clocks.
      await rig.client.sandboxes.list();
    }
    if (keepAlive) await box.writeTextFile("go", "");
    return await ending;
  }

  it("completes with keepAlive", async () => {
    expect((await ninetySeconds(true)).stdoutText()).toBe("finished\n");
  });

  it("fails without, saying that the sandbox expired", async () => {
    expect((await failure(ninetySeconds(false))).message).toContain("expired");
  });
});

describe.concurrent("a command on the local machine", () => {
  it("says that its sandbox expired under it", async () => {
    await using rig = await account("local");
    // On a slow machine the sandbox can expire before its renewal returns.
    for (let forSeconds = 2; ; forSeconds *= 3) {
      const box = await rig.client.sandboxes.create();
      const { ending } = await startCommand(box);
      const lapse = await box.renew({ forSeconds }).then(
        () => undefined,
        (error) => error,
      );
      if (!lapse) return expect((await failure(ending)).message).toContain("expired");
      expect(lapse.code).toBe("NOT_FOUND");
    }
  });

  it("says that nothing ran in a sandbox that another client suspended", async () => {
    await using rig = await account("local");
    const box = await rig.client.sandboxes.create();
    const { state } = await (await (await rig.connect()).sandboxes.get(box.reference)).suspend();
    const error = await failure(box.exec(["touch", "ran"]));
    expect([error.code, error.effect, box.state]).toEqual(["UNAVAILABLE", "none", state]);
    await box.resume();
    expect(await box.fileExists("ran")).toBe(false);
  });
});
