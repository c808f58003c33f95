import { orgNamed } from "./account.js";
import type { Cloud } from "./cloud.js";
import { checked, matches } from "./labels.js";
import { Status } from "./protocol.js";
import type { Vm, VmStatus } from "./vm.js";

type Move = "suspendVm" | "hibernateVm" | "stopVm" | "resumeVm" | "wakeVm" | "startVm";

/** By a pause, or by the idle timer. */
const FROZEN = ["suspended", "standby"] as const;

export function serveLifecycle({ rpc, kit, fleet, switches }: Cloud): void {
  rpc.unary("getVm", "read", ({ vmId }) => fleet.read(vmId).toWire());

  rpc.unary("listVms", "list", ({ org, labelSelector }) => {
    const scope = orgNamed(org);
    const listed = [...fleet.live.values()].filter(
      (vm) => vm.spec.org === scope && matches(vm.labels, labelSelector),
    );
    return { vms: listed.map((vm) => vm.toWire()) };
  });

  const move = (
    name: Move,
    action: "suspend" | "resume",
    from: readonly VmStatus[],
    change: (vm: Vm) => Promise<void> | void,
  ): void =>
    rpc.unary(name, action, async ({ vmId }) => {
      const vm = fleet.get(vmId).require(...from);
      kit.effect(action, vm.id);
      await change(vm);
      return {};
    });
  move("suspendVm", "suspend", ["running"], (vm) => vm.sleep("suspended"));
  move("hibernateVm", "suspend", ["running", ...FROZEN], (vm) => vm.sleep("hibernated"));
  move("stopVm", "suspend", ["running", ...FROZEN], (vm) => vm.halt("stopped"));
  move("resumeVm", "resume", FROZEN, (vm) => vm.run());
  move("wakeVm", "resume", ["hibernated"], (vm) => vm.boot());
  move("startVm", "resume", ["stopped"], (vm) => vm.boot());

  rpc.unary("destroyVm", "destroy", ({ vmId }) => {
    const vm = fleet.get(vmId);
    if (vm.doomed) return {};
    if (vm.status === "starting" && !switches.destroysWhileStarting)
      throw new Status("FAILED_PRECONDITION", "VM is starting");
    vm.doomed = true;
    kit.effect("destroy", vm.id);
    kit.transitions.begin(() => vm.remove());
    return {};
  });

  rpc.unary("setDeleteAfter", "renew", ({ vmId, deleteAfterSecs }) => {
    const vm = fleet.get(vmId);
    vm.expireAfter(deleteAfterSecs);
    kit.effect("renew", vm.id);
    return { deleteAtMs: vm.deleteAt };
  });

  const timers = [
    ["setAutoSuspendTimeout", "suspend"],
    ["setAutoHibernateTimeout", "hibernate"],
  ] as const;
  for (const [name, timer] of timers) {
    rpc.unary(name, "other", ({ vmId, timeoutSecs }) => {
      const vm = fleet.get(vmId);
      vm.idle[timer] = timeoutSecs;
      vm.touch();
      return {};
    });
  }

  rpc.unary("setVmEgressAllow", "other", ({ vm, entries }) => {
    if (entries.length > 256) throw new Status("INVALID_ARGUMENT", "at most 256 entries");
    const kept = entries.length > 1 ? entries.filter((entry) => entry !== "none") : entries;
    return { entries: (fleet.get(vm).egressAllow = kept) };
  });

  rpc.unary("updateVmLabels", "other", ({ vm: id, set, remove, replaceAll }) => {
    const vm = fleet.get(id);
    const kept = Object.entries(vm.labels).filter(([key]) => !replaceAll && !remove.includes(key));
    vm.labels = checked({ ...Object.fromEntries(kept), ...set });
    return { labels: vm.labels };
  });
}
