import { randomBytes } from "node:crypto";
import { DEFAULT_IMAGE, orgNamed } from "./account.js";
import type { Cloud } from "./cloud.js";
import type { Disks } from "./disks.js";
import { checked, type Labels } from "./labels.js";
import { type ReplyOf, type RequestOf, Status } from "./protocol.js";
import { checkRoute } from "./routes.js";
import type { Snapshots } from "./snapshots.js";
import type { Vm, VmSpec } from "./vm.js";

const DEFAULT_VCPU = 2;

type Creation = RequestOf<"createVm"> | RequestOf<"createVmFromSnapshot">;

export function serveCreation(
  { rpc, kit, fleet, switches }: Cloud,
  disks: Disks,
  snapshots: Snapshots,
): void {
  function allocate(
    request: Creation,
    spec: Omit<VmSpec, "name" | "org" | "isolated">,
    inherited: Labels = {},
  ): Vm {
    const { config, isolated, deleteAfterSecs = 0 } = request;
    if (request.spec) throw new Status("UNIMPLEMENTED", "the simulator has no machine specs");
    const labels = checked({ ...inherited, ...request.labels });
    const routes = (config?.network?.proxies ?? []).map(checkRoute);
    const name = request.name || `vm-${randomBytes(4).toString("hex")}`;
    const vm = fleet.add({ ...spec, name, isolated, org: orgNamed(request.org) });
    vm.labels = labels;
    vm.ssh = config?.network?.ssh ?? true;
    vm.idle.suspend = config?.srf?.autoSuspendTimeoutSecs ?? vm.idle.suspend;
    for (const route of routes) vm.routes.set(route.name, route.port);
    if (switches.createSetsExpiry) vm.expireAfter(deleteAfterSecs);
    kit.effect("create", vm.id);
    return vm;
  }

  /** What a create answers once the machine is scheduled, before it starts. */
  function scheduled(vm: Vm): ReplyOf<"createVm"> {
    const { name, image } = vm.spec;
    const machine = switches.createSetsExpiry ? vm.toWire() : undefined;
    return { vmId: vm.id, name, image, status: vm.status, machine };
  }

  rpc.unary("createVm", "create", (request) => {
    const vm = allocate(request, {
      image: request.imageRef || DEFAULT_IMAGE,
      os: request.os || "linux",
      vcpu: request.config?.vcpu || DEFAULT_VCPU,
      mounts: disks.mountsFor(request.config?.volumes ?? []),
    });
    const reply = scheduled(vm);
    vm.boot();
    return reply;
  });

  rpc.unary("createVmFromSnapshot", "create", (request) => {
    const { config } = request;
    if (config?.vcpu || config?.memoryBytes || config?.volumes.length)
      throw new Status("INVALID_ARGUMENT", "a restore keeps the captured size and takes no disks");
    const { snapshot, version } = snapshots.restorable(request);
    const { id, name } = snapshot;
    const source = { kind: "snapshot", id, name, version: version.number } as const;
    const vm = allocate(request, { ...version.spec, mounts: [], source }, version.labels);
    vm.botProtection = version.botProtection;
    // boxd does not document whether a restore inherits routes. Inheriting them is the riskier
    // case.
    for (const [route, port] of version.routes) vm.routes.set(route, port);
    const loaded = snapshots.load(version, vm.guest);
    const reply = scheduled(vm);
    vm.boot(() => loaded);
    return reply;
  });
}
