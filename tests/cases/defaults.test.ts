// What a caller who names no setting must not lose, mix up or give away.
import { inspect } from "node:util";
import type { RecoveryReference } from "beachside";
import { boat } from "beachside/boat";
import { boxd } from "beachside/boxd";
import { daytona } from "beachside/daytona";
import { describe, expect, it } from "vitest";
import { account, cloud, failure, PROVIDERS, sh, untilFile } from "../fleets/support.js";

describe.concurrent.each(PROVIDERS)("on %s", (name) => {
  it("renew() with no argument never shortens a lifetime, and does lengthen one", async () => {
    await using rig = await account(name);
    const box = await rig.client.sandboxes.create({ lifecycle: { lifetimeSeconds: 86_400 } });
    const deadline = async () => Date.parse((await box.inspect()).expiresAt!);
    const long = await deadline();
    expect(Date.parse((await box.renew()).expiresAt!)).toBe(long);
    expect(await deadline()).toBe(long);

    await box.renew({ forSeconds: 300 });
    const short = await deadline();
    await box.renew();
    expect((await deadline()) - short).toBeGreaterThan(500_000);
  });

  it("a key of getOrCreate and an idempotencyKey never name one sandbox", async () => {
    await using rig = await account(name);
    await rig.client.sandboxes.getOrCreate("x");
    const create = () => rig.client.sandboxes.create({}, { idempotencyKey: "getOrCreate:x" });
    expect((await create()).id).toBe((await create()).id);
    expect(await rig.held()).toHaveLength(2);
  });
});

describe.concurrent.each(["daytona", "boxd"] as const)("on %s", (name) => {
  it("a prepared create never gets the sandbox that its identity made from other input", async () => {
    await using rig = await cloud(name);
    const create = async (job: string) => {
      const attempt = await (await rig.connect()).operations.prepare("create", { labels: { job } });
      return (await attempt.submit("attempt-1"))!.wait();
    };
    const first = await create("a");
    rig.sim.inject({ kind: "drop-after", action: "create" });
    const { code, outcome } = await failure(create("b"));
    expect([code, outcome?.sandbox, await rig.held()]).toEqual(["CONFLICT", undefined, [first.id]]);
  });

  it("a keyed create that loses a race, and its reply, to other input is a conflict", async () => {
    await using rig = await cloud(name);
    const options = { idempotencyKey: "job" };
    let saved: RecoveryReference | undefined;
    let winner: Promise<unknown> | undefined;
    // Runs between the search for the key and the request.
    const onReference = async (reference: RecoveryReference) => {
      saved = reference;
      await (winner ??= rig.client.sandboxes
        .create({ labels: { job: "a" } }, options)
        .then(() => rig.sim.inject({ kind: "drop-after", action: "create" })));
    };
    const loser = await rig.connect({ onReference });
    const error = await failure(loser.sandboxes.create({ labels: { job: "b" } }, options));
    expect(rig.sent("create").map(({ fault }) => fault)).toContain("drop-after");
    const recovered = await rig.client.recover(saved);
    expect([error.code, (await failure(recovered.wait())).code]).toEqual(["CONFLICT", "CONFLICT"]);
  });
});

describe.concurrent.each(["daytona", "boxd"] as const)(
  "await using with a volume on %s",
  (name) => {
    async function mounted(options?: Parameters<Awaited<ReturnType<typeof cloud>>["connect"]>[0]) {
      const rig = await cloud(name);
      const { sandboxes, volumes } = await rig.connect(options);
      const volume = await volumes.create({ sizeBytes: name === "boxd" ? 2 ** 30 : undefined });
      const create = () => sandboxes.create({ mounts: [volume.at("/mnt/my data")] });
      return { ...rig, create, box: await create() };
    }

    it("lets a writer finish before it destroys the sandbox", async () => {
      await using rig = await mounted();
      const writer =
        "trap 'echo last >&3; exit' TERM; touch ready; while :; do sleep 0.1 3>&-; done";
      await rig.box.exec(sh(`(exec 3>'/mnt/my data/log'; ${writer}) >/dev/null 2>&1 &`));
      const saver = `trap 'echo saved >"/mnt/my data/state"; exit' TERM; touch set; sleep 600 & wait`;
      await rig.box.processes.start(sh(saver));
      await rig.box.exec(sh(`${untilFile("ready")}; ${untilFile("set")}`));
      await rig.box[Symbol.asyncDispose]();
      expect(await rig.held()).toEqual([]);
      const kept = await (await rig.create()).exec(sh("cd '/mnt/my data' && cat log state"));
      expect(kept.stdoutText()).toBe("last\nsaved\n");
    });

    it("keeps a sandbox that cannot be flushed, and says why", async () => {
      await using rig = await mounted();
      await rig.sim.outside.fail(rig.box.id);
      expect(await failure(Promise.resolve(rig.box[Symbol.asyncDispose]()))).toMatchObject({
        message: expect.stringMatching(/was kept.*it is failed/),
        outcome: { sandbox: rig.box.reference },
      });
      expect(await rig.held()).toEqual([rig.box.id]);
    });

    it("obeys a storage policy that the caller named", async () => {
      await using rig = await mounted({ cleanup: { storage: "require-durable" } });
      const { code } = await failure(Promise.resolve(rig.box[Symbol.asyncDispose]()));
      expect([code, await rig.held()]).toEqual(["UNSUPPORTED", [rig.box.id]]);
    });
  },
);

it("a provider's settings can be logged without its key", () => {
  const given = { apiKey: "hunter2-key", endpoint: "http://127.0.0.1:9" };
  const network = "internet";
  for (const setup of [
    daytona({ ...given, target: "us" }),
    boat({ ...given, network }),
    boxd({ ...given, org: "acme", network }),
  ]) {
    const shown = [setup, { ...setup }].flatMap((it) => [JSON.stringify(it), inspect(it)]);
    for (const text of shown) expect(text).toContain(given.endpoint);
    expect(shown.join()).not.toContain("hunter2");
  }
});
