// onCreate and keyed snapshots, when the caller that does the work fails or dies.
import type { SandboxHandle } from "beachside";
import { describe, expect, it, vi } from "vitest";
import { CLOUDS } from "../support/providers.js";
import { account, cloud, failure, sh } from "./support.js";

const RECORDS = "$(find ~/.local/state /var/tmp -name 'set-up.*' 2>/dev/null)";

/** Set-up that begins, and ends only when it is told to fail. */
function stuck() {
  let begin!: (box: SandboxHandle) => void;
  let fail!: (error: Error) => void;
  const begun = new Promise<SandboxHandle>((resolve) => (begin = resolve));
  const ended = new Promise((_, reject) => (fail = reject));
  return { begun, fail, run: (box: SandboxHandle) => (begin(box), ended) };
}

const finish = (box: SandboxHandle) => box.writeTextFile("ready", "yes");

describe.concurrent("onCreate", () => {
  it.each(["local", "daytona"] as const)(
    "that fails on %s is redone in a new sandbox",
    async (name) => {
      await using rig = await account(name);
      const first = stuck();
      const failing = rig.client.sandboxes.getOrCreate("key", {}, { onCreate: first.run });
      const halfMade = await first.begun;
      const waiting = (await rig.connect()).sandboxes.getOrCreate("key", {}, { onCreate: finish });
      first.fail(new Error("no network"));
      await expect(failing).rejects.toThrow("no network");
      const box = await waiting;
      expect([await box.readTextFile("ready"), await rig.held()]).toEqual(["yes", [box.id]]);
      expect(halfMade.state).toBe("deleted");
    },
  );

  it("whose caller died is redone in a new sandbox", async () => {
    await using rig = await cloud("boat");
    const first = stuck();
    const dying = await rig.connect();
    const lost = failure(dying.sandboxes.getOrCreate("key", {}, { onCreate: first.run }));
    const { id } = await first.begun;
    await dying.close();
    await lost;
    const halfMade = await rig.client.sandboxes.get(id);
    await halfMade.exec(sh(`touch -h -d '3 minutes ago' ${RECORDS}`));
    const box = await rig.client.sandboxes.getOrCreate("key", {}, { onCreate: finish });
    expect([halfMade.state, await rig.held()]).toEqual(["deleted", [box.id]]);
    first.fail(new Error("dead"));
  });

  it("is not repeated after a stop, and never destroys work when its record is lost", async () => {
    await using rig = await cloud("boat");
    const again = async (onCreate?: (box: SandboxHandle) => unknown) =>
      (await rig.connect()).sandboxes.getOrCreate("key", {}, { onCreate });
    const box = await again(finish);
    await rig.sim.clock.advance(86_400);
    const failing = vi.fn(() => Promise.reject(new Error("exists")));
    await (await again(failing)).exec(sh(`rm ${RECORDS}`));
    expect(failing).not.toHaveBeenCalled();

    await expect(again(failing)).rejects.toThrow("exists");
    expect(await failure(again())).toMatchObject({ outcome: { sandbox: box.reference } });
    expect(await (await again(() => {})).readTextFile("ready")).toBe("yes");
  });

  it("never destroys a new sandbox that was handed out and then lost its record", async () => {
    await using rig = await cloud("boat");
    const again = async (onCreate: (box: SandboxHandle) => unknown) =>
      (await rig.connect()).sandboxes.getOrCreate("key", {}, { onCreate });
    const box = await again(finish);
    await box.exec(sh(`rm ${RECORDS}`));
    await expect(again(() => Promise.reject(new Error("exists")))).rejects.toThrow("exists");
    expect([await rig.held(), await box.readTextFile("ready")]).toEqual([[box.id], "yes"]);
  });
});

describe.concurrent.each(CLOUDS)("a keyed snapshot on %s", (name) => {
  it("is built by the next caller after one whose build failed and one that died", async () => {
    await using rig = await cloud(name);
    const broken = () => Promise.reject(new Error("no network"));
    await expect(rig.client.snapshots.getOrCreate("", broken)).rejects.toThrow("no network");
    expect(rig.sim.resources()).toMatchObject({ sandboxes: [], snapshots: [] });

    const first = stuck();
    const dying = await rig.mortal();
    const lost = failure(dying.client.snapshots.getOrCreate("", first.run));
    await first.begun;
    await dying.kill();
    await lost;
    expect(await rig.held()).toHaveLength(1);
    first.fail(new Error("dead"));
    await rig.sim.clock.advance(400);
    const { id } = await rig.client.snapshots.getOrCreate("", finish);
    expect(rig.sim.resources()).toMatchObject({ sandboxes: [], snapshots: [{}] });
    expect((await rig.client.snapshots.getOrCreate("", broken)).id).toBe(id);
  });
});
