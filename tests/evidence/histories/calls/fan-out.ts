// Calls that make sandboxes and snapshots of their own, and must take away what they do not hand over.
import type { CreateInput } from "beachside";
import type { Permit } from "../permits.js";
import type { Move, Turn } from "../turn.js";
import { LIFETIME_SECONDS } from "../world.js";
import { create, onSandbox } from "./sandboxes.js";

/** What such a call may do and undo, even when it then has no effect in all. */
function scaffolding(turn: Turn) {
  const owner = turn.name;
  const input: CreateInput = {
    labels: { owner, shares: "its owner" },
    lifecycle: { lifetimeSeconds: LIFETIME_SECONDS },
  };
  const may = (action: Permit["action"], more: Partial<Permit> = { owner }): Permit => ({
    action,
    repeats: true,
    isUndone: true,
    ...more,
  });
  const permits = [may("create"), may("destroy"), may("renew", { owner, lingers: true })];
  const capturing = (source: Partial<Permit>) => [
    may("suspend", { ...source, repeats: false }),
    may("capture", { repeats: false }),
    may("resume", { ...source, repeats: false }),
    may("renew", { ...source, lingers: true }),
    may("snapshot.delete", { repeats: false }),
  ];
  return { input, permits, capturing };
}

/** Trouble may keep a sandbox from being destroyed. A saved reference must then lead to it. */
function expectNoneLeft(turn: Turn, startedAt: number) {
  const { weather, simulator } = turn.world;
  const wasCalm = weather.calmSeconds > (performance.now() - startedAt) / 1000;
  if (!wasCalm || turn.seat.isClosing) return;
  const left = simulator.resources().sandboxes.filter(({ labels }) => labels.owner === turn.name);
  turn.expect(!left.some(({ phase }) => phase === "running"), "it left a sandbox running");
}

export const FAN_OUT_MOVES: Record<string, Move> = {
  fork: {
    weight: 0.7,
    sends: ["capture", "create", "snapshot.delete"],
    isSentOnce: true,
    take: onSandbox(async (turn, box) => {
      const { input, permits, capturing } = scaffolding(turn);
      const snapshots = () => turn.world.simulator.resources().snapshots.map(({ id }) => id);
      const before = snapshots();
      const forking = turn.call(
        "fork",
        box.id,
        (options) => box.fork({ ...input, count: 2 }, options),
        {
          permits: [...permits, ...capturing({ id: box.id })],
        },
      );
      const call = turn.world.transcript.calls.at(-1)!;
      const forks = await forking;
      // E2B deletes no snapshot while a copy lives, so a fork's goes with its last copy.
      const pinned =
        turn.world.cloud === "e2b" ? snapshots().filter((id) => !before.includes(id)) : [];
      for (const id of pinned)
        turn.world.permits.grant(call, [
          { action: "snapshot.delete", id, lingers: true, isUndone: true },
        ]);
      if (forks)
        turn.expect(
          new Set([box, ...forks].map(({ id }) => id)).size === 3,
          "its forks are not two",
        );
      for (const { id, reference } of forks ?? []) turn.world.sandboxes.set(id, reference);
    }),
  },
  map: {
    weight: 1,
    sends: ["create", "destroy"],
    async take(turn) {
      const { input, permits } = scaffolding(turn);
      const startedAt = performance.now();
      const worked: number[] = [];
      const work = (_box: unknown, item: number) => (turn.world.noteOwners(), worked.push(item));
      const run = async (options: object) => {
        const items = [];
        for await (const { item } of turn.seat.client.sandboxes.map([1, 2], work, {
          ...options,
          from: input,
        }))
          items.push(item);
        return items;
      };
      const items = await turn.call("map", "", run, { permits });
      turn.expect(new Set(worked).size === worked.length, "it worked on an item twice");
      if (!items) return;
      turn.expect(items.sort((a, b) => a - b).join() === "1,2", `it reported ${items.join()}`);
      expectNoneLeft(turn, startedAt);
    },
  },
  pool: {
    weight: 0.4,
    sends: ["create", "destroy"],
    async take(turn) {
      const { input, permits } = scaffolding(turn);
      const startedAt = performance.now();
      const use = async (options: object) => {
        const pool = turn.seat.client.sandboxes.pool({ size: 1, from: input });
        await pool.acquire(options).finally(() => (turn.world.noteOwners(), pool.close()));
      };
      if (await turn.call("pool", "", use, { permits })) expectNoneLeft(turn, startedAt);
    },
  },
  "keyed snapshot": {
    weight: 0.6,
    sends: ["create", "capture", "destroy"],
    isSentOnce: true,
    async take(turn) {
      const { world, step, name } = turn;
      const { input, permits, capturing } = scaffolding(turn);
      const key = `base-${step.pick % 4}`;
      // It may also clear away what an earlier caller left of its builder.
      const all = [...permits, ...capturing({ owner: name })].map(
        ({ owner: _owner, ...permit }) => permit,
      );
      const build = () => world.noteOwners();
      const ask = (options: object) =>
        turn.seat.client.snapshots.getOrCreate(key, build, { ...options, from: input });
      const snapshot = await turn.call("keyed snapshot", key, ask, { permits: all });
      if (!snapshot) return;
      turn.expect(
        (world.answers.get(key) ?? snapshot.id) === snapshot.id,
        "its key names two snapshots",
      );
      world.answers.set(key, snapshot.id);
    },
  },
  "getOrCreate with onCreate": {
    weight: 0.4,
    sends: ["create", "resume"],
    isSentOnce: true,
    async take(turn) {
      const { world, step } = turn;
      const key = `prepared-${step.pick % 2}`;
      const onCreate = ({ id }: { id: string }) => {
        turn.expect(!world.answers.has(id), "onCreate ran twice in one sandbox");
        world.answers.set(id, "prepared");
      };
      const box = await create(turn, step.call, key, (input, options) =>
        turn.seat.client.sandboxes.getOrCreate(key, input, { ...options, onCreate }),
      );
      if (box) turn.expect(world.answers.has(box.id), "onCreate never ran in its sandbox");
    },
  },
};
