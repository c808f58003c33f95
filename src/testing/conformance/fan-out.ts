import { randomUUID } from "node:crypto";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import type { Rig } from "../rig.js";
import { expect } from "../vitest.js";
import { type Check, collect } from "./check.js";

const statesOf = (boxes: readonly SandboxHandle[]): string[] => boxes.map(({ state }) => state);

/** Calls the same thing from this client and from another, at once. */
async function race<Result>(
  rig: Rig,
  call: (client: Rig["client"]) => Promise<Result>,
): Promise<Result[]> {
  return Promise.all([rig.client, await rig.otherClient()].map(call));
}

export const fanOut: readonly Check[] = [
  {
    title: "runs onCreate once, and hands the sandbox out only afterwards",
    needs: ["labels"],
    async run(rig) {
      const key = randomUUID();
      const onCreate = (fresh: SandboxHandle): Promise<unknown> =>
        fresh.exec(["sh", "-c", "sleep 0.3; echo once >>set-up"]);
      const boxes = await race(rig, async ({ sandboxes }) => {
        const box = await rig.own(sandboxes.getOrCreate(key, rig.input(), { onCreate }));
        expect(await box.readTextFile("set-up")).toBe("once\n");
        return box;
      });
      await rig.release(...boxes.slice(0, 1));
    },
  },
  {
    title: "builds one snapshot for a key, and maps over copies of it",
    needs: ["snapshots", "labels"],
    async run(rig) {
      const key = `any text: é/${randomUUID()}\n`;
      const builders: SandboxHandle[] = [];
      const build = (box: SandboxHandle): Promise<void> => {
        builders.push(box);
        return box.writeTextFile("base", "built");
      };
      const [from, same] = await race(rig, ({ snapshots }) =>
        rig.own(snapshots.getOrCreate(key, build, { input: rig.input() })),
      );
      expect([same?.id, statesOf(builders)]).toEqual([from?.id, ["deleted"]]);

      const boxes: SandboxHandle[] = [];
      const work = async (box: SandboxHandle, item: string): Promise<string> => {
        boxes.push(box);
        return `${await box.readTextFile("base")} ${item}`;
      };
      const ends = await collect(
        rig.client.sandboxes.map(["a", "b"], work, { from, input: rig.input() }),
      );
      expect(new Set(ends.map(({ result }) => result))).toEqual(new Set(["built a", "built b"]));
      expect(statesOf(boxes)).toEqual(["deleted", "deleted"]);
      await from?.delete();
    },
  },
  {
    title: "keeps a snapshot's labels",
    needs: ["snapshots", "snapshotLabels"],
    async run(rig) {
      const box = await rig.create();
      const labels = { commit: 'é "a" &=,' };
      const taken = await rig.own(box.snapshot({ labels })).finally(() => rig.release(box));
      const same = await (await rig.otherClient()).snapshots.get(taken.snapshot.reference);
      expect((await same.inspect()).labels).toEqual(labels);
    },
  },
  {
    title: "forks a sandbox into copies that have its writes and lives of their own",
    needs: ["snapshots"],
    async run(rig) {
      const source = await rig.create();
      await source.writeTextFile("state", "forked");
      const forks = await source.fork({ ...rig.input(), count: 2 });
      for (const fork of forks) await rig.own(Promise.resolve(fork));
      expect(rig.offers.snapshots).toContain(forks.capture.preserve);
      await rig.release(source);
      await forks[0]?.writeTextFile("state", "changed", { overwrite: true });
      const states = await Promise.all(forks.map((fork) => fork.readTextFile("state")));
      expect(states).toEqual(["changed", "forked"]);
      await rig.release(...forks);
    },
  },
  {
    title: "hands out unused sandboxes from a pool, and destroys them with it",
    async run(rig) {
      const boxes: SandboxHandle[] = [];
      {
        await using pool = rig.client.sandboxes.pool({ size: 1, from: rig.input() });
        while (boxes.length < 2) {
          const box = await pool.acquire();
          boxes.push(box);
          await box.exec(["mkdir", "only-once"]);
        }
      }
      expect(statesOf(boxes)).toEqual(["deleted", "deleted"]);
    },
  },
];
