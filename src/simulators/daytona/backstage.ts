// What a test sees and does without going through the API.
import { existing, type Provider } from "../kit/kit.js";
import type { SimulatedArtifact, SimulatedResources, SimulatedSandbox } from "../kit/types.js";
import type { Cloud } from "./cloud.js";
import { createSandbox, createSchema } from "./create.js";
import type { Sandbox } from "./sandbox.js";
import type { Snapshot } from "./snapshots.js";
import type { Volume } from "./volumes.js";

export function resourcesOf({ sandboxes, snapshots, volumes }: Cloud): SimulatedResources {
  const artifact = ({ record: { id, name, state } }: Snapshot | Volume): SimulatedArtifact => ({
    id,
    name,
    nativeState: state,
  });
  const own = [...snapshots.own.values()];
  return {
    sandboxes: Array.from(sandboxes.live.values(), (sandbox) => {
      const { id, state, labels } = sandbox.record;
      return { id, nativeState: state, phase: phaseOf(sandbox), labels: { ...labels } };
    }),
    snapshots: own.filter(({ contents }) => contents).map(artifact),
    images: own.filter(({ contents }) => !contents).map(artifact),
    volumes: volumes.live().map(artifact),
  };
}

export function outsideOf(cloud: Cloud): Provider<unknown>["outside"] {
  const find = (id: string): Sandbox => existing(cloud.sandboxes.live.get(id), id);
  const remove = async (id: string): Promise<void> => {
    const sandbox = find(id);
    await sandbox.jump("destroyed", () => cloud.kit.guests.remove(sandbox.machine));
  };
  return {
    remove,
    async stop(id) {
      const sandbox = find(id);
      const { desiredState, autoDeleteInterval } = sandbox.record;
      if (desiredState === "destroyed" || autoDeleteInterval === 0) await remove(id);
      else await sandbox.jump("stopped", () => sandbox.machine.stop());
    },
    async fail(id) {
      const sandbox = find(id);
      await sandbox.jump(sandbox.record.desiredState, async () => {
        await sandbox.machine.stop();
        throw new Error("The runner was lost");
      });
    },
    async create() {
      const { sandbox } = createSandbox(cloud, createSchema.parse({ autoStopInterval: 0 }));
      await sandbox.jump("started", () => {});
      return sandbox.record.id;
    },
  };
}

function phaseOf({ isChanging, hasFailed, record: { state } }: Sandbox): SimulatedSandbox["phase"] {
  if (isChanging) return "changing";
  if (hasFailed) return "failed";
  if (state === "started") return "running";
  return state === "paused" ? "paused" : "stopped";
}
