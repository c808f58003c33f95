// What a client shows, and what it gets through, when nobody asks or the network is down.
import { setTimeout as sleep } from "node:timers/promises";
import { Beachside, type RecoveryReference, type TransitionEvent } from "beachside";
import { describe, expect, it } from "vitest";
import { account, cloud, failure, PROVIDERS, sh, until, untilFile } from "../fleets/support.js";
import { CLOUDS } from "../support/providers.js";
import { startRelay } from "../support/relay.js";

describe.concurrent.each(PROVIDERS)("on %s", (name) => {
  it("a process follows its exit and its sandbox's end, and events say how commands ended", async () => {
    await using rig = await account(name);
    const heard: TransitionEvent[] = [];
    rig.client.on("transition", (event) => heard.push(event));
    const box = await rig.client.sandboxes.create();
    const brief = await box.processes.start(sh(untilFile("go")));
    const endless = await box.processes.start({ command: ["sleep", "600"] });
    const states: string[] = [];
    brief.subscribe((state) => states.push(state));
    const command = ["sh", "-c", "touch go; exit 3"];
    await box.exec({ command, env: { KEY: "hush-hush" } }, { check: false });
    await until(() => states.includes("exited"));
    await box.destroy();
    await until(() => endless.state === "failed");

    const exec = heard.findLast(({ operation }) => operation === "exec");
    expect(exec).toMatchObject({ to: "succeeded", program: "sh", exitCode: 3, signal: null });
    expect(JSON.stringify(heard)).not.toMatch(/hush|touch|600"/);
  });

  it("looking at a finished command leaves its output, and a command that was never sent is barred", async () => {
    await using rig = await account(name);
    const box = await rig.client.sandboxes.create();
    const submitted = await box.submitExec(["echo", "kept"]);
    await until(() => submitted.observe());
    await box.exec(["true"]);
    const other = await rig.connect({ reconcileSeconds: 0 });
    expect((await (await other.recover(submitted.reference)).wait()).stdoutText()).toBe("kept\n");

    // Its client stalls between the checkpoint and the request, and another one recovers meanwhile.
    let recovery: unknown;
    const onReference = async (reference: RecoveryReference) => {
      recovery ??= await failure((await other.recover(reference)).wait());
    };
    const slow = await (await rig.connect({ onReference })).sandboxes.get(box.reference);
    expect(await failure(slow.exec(["touch", "ran"]))).toMatchObject({ effect: "none" });
    expect(recovery).toMatchObject({ code: "UNAVAILABLE", effect: "none" });
    expect(await box.fileExists("ran")).toBe(false);
    await box.destroy();
  });

  it("a recovered terminate succeeds only if it ended the children of an exited process", async () => {
    await using rig = await account(name);
    const other = await rig.connect({ reconcileSeconds: 0 });
    const recover = async (reference: RecoveryReference) => (await other.recover(reference)).wait();
    const saved: RecoveryReference[] = [];
    let unsent: unknown;
    const onReference = async (reference: RecoveryReference) => {
      if (reference.stage !== "terminate") return;
      saved.push(reference);
      unsent ??= await recover(reference).then(
        () => "done",
        (error: unknown) => error,
      );
    };
    const box = await (await rig.connect({ onReference })).sandboxes.create();
    const job = await box.processes.start(sh("sleep 600 >/dev/null 2>&1 &"));
    await job.wait();
    await job.terminate().catch(() => {});
    expect(unsent).toMatchObject({ code: "UNAVAILABLE", effect: "none" });
    await job.terminate();
    await expect(recover(saved.at(-1)!)).resolves.toBeUndefined();
    await box.destroy();
  });

  it("a terminate that was never sent is barred, and a later one still ends the process", async () => {
    await using rig = await account(name);
    const other = await rig.connect({ reconcileSeconds: 0 });
    let recovery: unknown;
    const onReference = async (reference: RecoveryReference) => {
      if (reference.stage === "terminate")
        recovery ??= await failure((await other.recover(reference)).wait());
    };
    const box = await (await rig.connect({ onReference })).sandboxes.create();
    const job = await box.processes.start({ command: ["cat"], stdin: "pipe" });
    expect(await failure(job.terminate())).toMatchObject({ effect: "none" });
    expect(recovery).toMatchObject({ code: "UNAVAILABLE", effect: "none" });
    await job.write("still read\n");
    await job.terminate();
    expect(await job.wait()).toMatchObject({ exitCode: 143 });
    await box.destroy();
  });
});

it("a keyed start gives a live handle, though an equal one was called off beside it", async () => {
  await using rig = await account("local");
  const box = await rig.client.sandboxes.create();
  const abort = new AbortController();
  let saves = 0;
  const onReference = () => (++saves === 2 ? abort.abort() : undefined);
  const held = await (await rig.connect({ onReference })).sandboxes.get(box.reference);
  const start = (signal?: AbortSignal) =>
    held.processes.start({ command: ["sleep", "600"] }, { idempotencyKey: "one", signal });
  const [error, process] = await Promise.all([failure(start(abort.signal)), start()]);
  expect([error.effect, process.state]).toEqual(["none", "running"]);
  await process.terminate();
  expect((await box.processes.list()).map(({ state }) => state)).toEqual(["exited"]);
  await box.destroy();
});

describe.concurrent.each(CLOUDS)("on a bad network to %s", (name) => {
  it("a read, a stream, a write, a command and a destroy all outlast an outage", async () => {
    await using rig = await cloud(name);
    using relay = await startRelay(rig.sim.url);
    const setup = rig.sim.adapter({ endpoint: relay.url });
    await using client = await Beachside.connect(setup, { reconcileSeconds: 90 });
    const [box, doomed] = [await client.sandboxes.create(), await client.sandboxes.create()];
    await box.writeTextFile("old", "before");

    const heal = relay.outage();
    const streamed = async () => {
      const chunks = [];
      for await (const chunk of box.readFileStream("old")) chunks.push(chunk);
      return Buffer.concat(chunks).toString();
    };
    const calls = Promise.all([
      box.readTextFile("old"),
      streamed(),
      box.writeTextFile("new", "after"),
      box.exec(sh("echo ran >> runs")),
      doomed.destroy(),
    ]);
    // Far longer than the five tries that every read gets.
    expect(await Promise.race([calls, sleep(4000, "still trying")])).toBe("still trying");
    heal();

    expect((await calls).slice(0, 2)).toEqual(["before", "before"]);
    expect((await box.exec(["cat", "new", "runs"])).stdoutText()).toBe("afterran\n");
    expect(await rig.held()).toEqual([box.id]);
  });
});
