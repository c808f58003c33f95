import { Refusal } from "../kit/http.js";
import type { Cloud } from "./cloud.js";
import type { Sandbox } from "./sandbox.js";
import type { Snapshot } from "./snapshots.js";

/**
 * Starts a capture. `includeMemory` is validated, but a simulated guest's memory cannot be copied.
 */
export function capture(
  { kit, account, snapshots }: Cloud,
  sandbox: Sandbox,
  { name, includeMemory }: { name: string; includeMemory: boolean },
): void {
  const { id, state, sandboxClass, target, cpu, memory, disk } = sandbox.record;
  if (sandboxClass === "container" && includeMemory) {
    throw new Refusal(400, "includeMemory is only supported for VM sandboxes");
  }
  const neededByVm = includeMemory ? "started" : "stopped";
  if (
    (state !== "started" && state !== "stopped") ||
    (sandboxClass === "linux-vm" && state !== neededByVm)
  ) {
    throw new Refusal(400, `Cannot create this snapshot while the sandbox is ${state}`);
  }

  const snapshot = {
    record: snapshots.draft({
      name,
      sandboxClass,
      regionIds: [target],
      cpu,
      mem: memory,
      disk,
      sourceSandboxId: id,
      state: "snapshotting",
    }),
    contents: { disk: kit.guests.newPath(), env: sandboxClass === "container" ? sandbox.env : {} },
  } satisfies Snapshot;
  // A name that is taken is not refused: the new snapshot is dropped, and the old one stays.
  const store = (): void => {
    if (!snapshots.ownNamed(name)) snapshots.own.set(snapshot.record.id, snapshot);
  };
  const isEarly =
    (account.switches.captureRecord ?? (account.isOlder ? "late" : "early")) === "early";
  const fails = account.fails("capture");
  const conclude = (saved: boolean): void => {
    if (snapshot.record.state !== "snapshotting") return;
    if (!saved) return snapshots.setState(snapshot, "error", "The capture failed");
    snapshots.setState(snapshot, "active");
    if (!isEarly) store();
  };

  kit.effect("capture", snapshot.record.id);
  if (isEarly) store();
  let isSaving = false;
  sandbox.move(["snapshotting"], state, async () => {
    isSaving = true;
    const saving = fails ? undefined : sandbox.machine.saveDisk(snapshot.contents.disk);
    const saved =
      (await saving?.then(
        () => true,
        () => false,
      )) ?? false;
    if (isEarly) conclude(saved);
    else kit.transitions.begin(() => conclude(saved));
  });
  // Expiry or an outside stop can overtake the capture.
  sandbox.onceSettled(() => {
    if (!isSaving) conclude(false);
  });
}
