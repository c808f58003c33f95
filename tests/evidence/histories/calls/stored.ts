// Snapshots, volumes and images.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Image, type ImageBuildInput } from "beachside";
import type { Permit } from "../permits.js";
import type { Move, Turn } from "../turn.js";
import { picked } from "../world.js";
import { create, onSandbox } from "./sandboxes.js";

const deletion = (kind: "snapshot" | "volume" | "image", weight: number): Move => ({
  weight,
  sends: [`${kind}.delete`],
  async take(turn) {
    const { world } = turn;
    const shelf = `${kind}s` as const;
    const saved = picked<{ id: string }>(world[shelf].values(), turn.step.pick);
    if (!saved) return;
    const { id } = saved;
    const held = () =>
      world.simulator.resources()[shelf].find((one) => [one.id, one.name].includes(id));
    const permits: Permit[] = [{ action: `${kind}.delete`, id: held()?.id ?? id }];
    const remove = (options: object) => turn.seat.client[shelf].delete(saved as never, options);
    if (await turn.call(`delete ${kind}`, id, remove, { permits }))
      turn.expect(!held(), "it remains");
  },
});

const build = (weight: number, sourceFor: (turn: Turn) => ImageBuildInput["source"]): Move => ({
  weight,
  sends: ["image.build"],
  async take(turn) {
    const source = sourceFor(turn);
    const make = (options: object) => turn.seat.client.images.build({ source }, options);
    const built = await turn.call(turn.step.call, "", make, {
      permits: [{ action: "image.build" }],
    });
    if (built) turn.world.images.set(built.reference.id, built.reference);
  },
});

export const STORED_MOVES: Record<string, Move> = {
  snapshot: {
    weight: 1.5,
    sends: ["capture"],
    isSentOnce: true,
    take: onSandbox(async (turn, box) => {
      const { id } = box;
      const permits: Permit[] = [
        { action: "suspend", id },
        { action: "capture" },
        { action: "resume", id },
        { action: "renew", id, lingers: true },
      ];
      const taken = await turn.call("snapshot", id, (options) => box.snapshot({}, options), {
        permits,
      });
      if (taken) turn.world.snapshots.set(taken.snapshot.id, taken.snapshot.reference);
    }),
  },
  restore: {
    weight: 2,
    sends: ["create"],
    async take(turn) {
      const saved = picked(turn.world.snapshots.values(), turn.step.pick);
      if (!saved) return;
      const get = () => turn.seat.client.snapshots.get(saved);
      const snapshot = await turn.call("get", saved.id, get, { isAside: true });
      if (snapshot)
        await create(turn, "restore", turn.name, (...given) => snapshot.restore(...given));
    },
  },
  "delete snapshot": deletion("snapshot", 3),
  "create volume": {
    weight: 4,
    sends: ["volume.create"],
    isSentOnce: true,
    async take(turn) {
      const { volumes } = turn.seat.client;
      const volume = await turn.call(
        "create volume",
        "",
        (options) => volumes.create({}, options),
        {
          permits: [{ action: "volume.create" }],
        },
      );
      if (volume) turn.world.volumes.set(volume.id, volume.reference);
    },
  },
  "create with a volume": {
    weight: 3,
    sends: ["create"],
    async take(turn) {
      const { volumes, sandboxes } = turn.seat.client;
      const saved = picked(turn.world.volumes.values(), turn.step.pick);
      const volume =
        saved && (await turn.call("get", saved.id, () => volumes.get(saved), { isAside: true }));
      if (!volume) return;
      await create(turn, "create with a volume", turn.name, (input, options) =>
        sandboxes.create({ ...input, mounts: [volume.at("/data")] }, options),
      );
    },
  },
  "delete volume": deletion("volume", 5),
  "build image": build(3, ({ name }) => Image.oci(`example.invalid/${name}:1`)),
  "build image from a Dockerfile": build(2, ({ world, name }) => {
    const context = join(world.outbox, name);
    mkdirSync(context);
    writeFileSync(join(context, "Dockerfile"), `FROM example.invalid/${name}:1\n`);
    return Image.dockerfile(join(context, "Dockerfile"));
  }),
  "delete image": deletion("image", 5),
};
