// What the maker of the fixtures did, and the test repeats.
import type { VolumeHandle } from "beachside";
import type { AdapterDefinition, BoundAdapter } from "beachside/adapter";

export const CREATED = (volume: VolumeHandle) => ({
  labels: { team: "docs" },
  env: { GREETING: "it's $kept" },
  mounts: [volume.at("/mnt/data")],
});

export const COUNTED = ["sh", "-c", "echo x >>runs; echo out; echo err >&2; exit 3"];
export const JOB = { command: ["sh", "-c", "echo x >>builds; echo built; exit 4"] };

/** References and keys hold the root's path, so every copy of the root must go by the same one. */
export function withSavedScope(setup: BoundAdapter): BoundAdapter {
  const connect: AdapterDefinition["connect"] = async (settings, call) => {
    const session = await setup.adapter.connect(settings, call);
    return { ...session, scope: { ...session.scope, root: "/home/user/.local/state/beachside" } };
  };
  return { ...setup, adapter: { ...setup.adapter, connect } };
}
