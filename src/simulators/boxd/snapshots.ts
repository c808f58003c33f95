import { randomUUID } from "node:crypto";
import type { Machine } from "../../host/index.js";
import type { SimulatedArtifact } from "../kit/types.js";
import { type Org, orgNamed } from "./account.js";
import type { Cloud } from "./cloud.js";
import type { Labels } from "./labels.js";
import { type ReplyOf, type RequestOf, Status } from "./protocol.js";
import { GiB, type Vm, type VmSpec } from "./vm.js";

interface Version {
  readonly number: number;
  readonly spec: VmSpec;
  readonly labels: Labels;
  readonly botProtection: string;
  readonly routes: ReadonlyMap<string, number>;
  readonly createdAt: number;
  readonly directory: string;
  /** Settles when nothing is being copied to or from the directory. */
  copies: Promise<unknown>;
}

interface Snapshot {
  readonly id: string;
  readonly name: string;
  readonly org: Org;
  readonly createdAt: number;
  storage: "local" | "archived" | "unarchiving";
  /** Only the latest version is kept. */
  current?: Version;
  saving?: Version | undefined;
}

export class Snapshots {
  readonly #cloud: Cloud;
  readonly #snapshots = new Set<Snapshot>();

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
  }

  serve(): void {
    const { rpc, kit, fleet } = this.#cloud;

    rpc.unary("createSnapshot", "capture", ({ vm, name }) =>
      this.#capture(fleet.get(vm).require("running"), name),
    );

    rpc.unary("getSnapshot", "read", ({ name, org }) => ({
      snapshot: toWire(this.#get(name, org)),
    }));

    rpc.unary("listSnapshots", "list", ({ org }) => ({
      snapshots: this.#in(orgNamed(org)).map(toWire),
    }));

    rpc.unary("listSnapshotVersions", "read", ({ name, org }) => {
      const snapshot = this.#get(name, org);
      const { current, saving, storage } = snapshot;
      const versions = [saving, current]
        .filter((version) => version !== undefined)
        .map((version) => ({
          ...sizesOf(version),
          version: version.number,
          createdAt: version.createdAt,
          current: version === current,
          status: version === current ? "ready" : "saving",
          storage: version === current ? storage : "local",
        }));
      return { snapshotId: snapshot.id, name: snapshot.name, versions };
    });

    rpc.unary("deleteSnapshot", "snapshot.delete", ({ name, org }) => {
      const snapshot = this.#get(name, org);
      this.#snapshots.delete(snapshot);
      kit.effect("snapshot.delete", snapshot.id);
      for (const version of [snapshot.current, snapshot.saving]) this.#discard(version);
      return {};
    });
  }

  restorable(request: RequestOf<"createVmFromSnapshot">): { snapshot: Snapshot; version: Version } {
    const snapshot = this.#get(request.snapshot, request.org);
    const version = snapshot.current;
    if (!version) throw new Status("FAILED_PRECONDITION", "snapshot is not ready");
    if ((request.version ?? version.number) !== version.number)
      throw new Status("NOT_FOUND", `snapshot version not found: ${request.version}`);
    if (snapshot.storage === "local") return { snapshot, version };
    if (snapshot.storage === "archived") {
      snapshot.storage = "unarchiving";
      this.#cloud.kit.transitions.begin(() => void (snapshot.storage = "local"));
    }
    throw new Status("FAILED_PRECONDITION", "snapshot is archived; unarchiving has started");
  }

  load(version: Version, guest: Machine): Promise<void> {
    const loaded = guest.loadDisk(version.directory);
    version.copies = Promise.allSettled([version.copies, loaded]);
    return loaded;
  }

  summaries(): SimulatedArtifact[] {
    return Array.from(this.#snapshots, ({ id, name, current }) => ({
      id,
      name,
      nativeState: current ? "ready" : "pending",
    }));
  }

  /** A name that is already in use gets another version. */
  async #capture(vm: Vm, name: string): Promise<ReplyOf<"createSnapshot">> {
    const { kit, switches } = this.#cloud;
    const { org } = vm.spec;
    const createdAt = kit.clock.now();
    const fresh = { id: `snap_${randomUUID()}`, name, org, createdAt, storage: "local" } as const;
    const snapshot: Snapshot = this.#in(org).find((one) => one.name === name) ?? { ...fresh };
    if (snapshot.saving) throw new Status("FAILED_PRECONDITION", "a save is in progress");

    const directory = kit.guests.newPath();
    const version = (snapshot.saving = {
      directory,
      createdAt,
      number: (snapshot.current?.number ?? 0) + 1,
      spec: vm.spec,
      labels: { ...vm.labels },
      botProtection: vm.botProtection,
      routes: new Map(vm.routes),
      copies: vm.guest.saveDisk(directory),
    });
    this.#snapshots.add(snapshot);
    kit.effect("capture", snapshot.id);
    await version.copies;
    kit.transitions.begin(() => {
      if (!this.#snapshots.has(snapshot)) return;
      this.#discard(snapshot.current);
      Object.assign(snapshot, { current: version, saving: undefined, storage: "local" });
      const { archiveAfterSeconds } = switches;
      if (archiveAfterSeconds)
        kit.clock.after(archiveAfterSeconds * 1000, () => void (snapshot.storage = "archived"));
    });
    return { snapshotId: snapshot.id, name, version: version.number, status: "pending" };
  }

  #discard(version: Version | undefined): void {
    const { clock, guests } = this.#cloud.kit;
    if (version) clock.run(() => version.copies.then(() => guests.removePath(version.directory)));
  }

  #in(org: Org): Snapshot[] {
    return [...this.#snapshots].filter((snapshot) => snapshot.org === org);
  }

  #get(idOrName: string, org: string): Snapshot {
    const found = this.#in(orgNamed(org)).find(({ id, name }) => [id, name].includes(idOrName));
    if (found) return found;
    throw new Status("NOT_FOUND", `snapshot not found: ${idOrName}`);
  }
}

function sizesOf({ spec: { vcpu, os } }: Version): ReplyOf<"getSnapshot">["snapshot"] {
  return { vcpu, os, memoryBytes: vcpu * 4 * GiB, sizeBytes: vcpu * 4 * GiB };
}

/** Shows nothing of a save that is under way over a ready version. */
function toWire(snapshot: Snapshot): NonNullable<ReplyOf<"getSnapshot">["snapshot"]> {
  const { id, name, createdAt, storage, current } = snapshot;
  return {
    ...(current && sizesOf(current)),
    snapshotId: id,
    name,
    createdAt,
    storage,
    archived: storage !== "local",
    version: current?.number,
    status: current ? "ready" : "pending",
    updatedAt: current?.createdAt,
  };
}
