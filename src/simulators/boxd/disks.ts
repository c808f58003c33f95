import { randomUUID } from "node:crypto";
import type { SimulatedArtifact } from "../kit/types.js";
import type { Cloud } from "./cloud.js";
import { Status } from "./protocol.js";
import type { Mounted } from "./vm.js";

interface Disk {
  readonly diskId: string;
  readonly name: string;
  readonly sizeBytes: number;
  readonly createdAt: number;
  readonly directory: string;
  status: "creating" | "ready";
}

interface Attachment {
  readonly diskId: string;
  readonly vmId: string;
  readonly vmName: string;
  readonly mountPath: string;
  readonly mountMode: "ro" | "rw";
}

/** Disks have no org and no labels, their names may repeat, and there is no call to read one. */
export class Disks {
  readonly #cloud: Cloud;
  readonly #disks = new Map<string, Disk>();

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
  }

  serve(): void {
    const { rpc, kit } = this.#cloud;

    rpc.unary("createDisk", "volume.create", ({ name, sizeBytes }) => {
      if (!name || !sizeBytes) throw new Status("INVALID_ARGUMENT", "name and size are required");
      const disk: Disk = {
        name,
        sizeBytes,
        diskId: `d_${randomUUID()}`,
        status: "creating",
        createdAt: kit.clock.now(),
        directory: kit.guests.newPath(),
      };
      this.#disks.set(disk.diskId, disk);
      kit.effect("volume.create", disk.diskId);
      kit.transitions.begin(() => void (disk.status = "ready"));
      return { ...disk };
    });

    rpc.unary("listDisks", "list", () => {
      const all = this.#disks.size > 0 ? this.#attachments() : [];
      const disks = Array.from(this.#disks.values(), (disk) => ({
        ...disk,
        attachments: all.filter(({ diskId }) => diskId === disk.diskId),
      }));
      return { disks };
    });

    rpc.unary("destroyDisk", "volume.delete", async ({ diskId }) => {
      const { directory } = this.#unattached(diskId);
      this.#disks.delete(diskId);
      kit.effect("volume.delete", diskId);
      await kit.guests.removePath(directory);
      return {};
    });
  }

  mountsFor(
    volumes: readonly { diskId: string; mountPath: string; readOnly: boolean }[],
  ): Mounted[] {
    if (new Set(volumes.map(({ diskId }) => diskId)).size < volumes.length)
      throw new Status("INVALID_ARGUMENT", "a disk is listed twice");
    return volumes.map(({ diskId, mountPath, readOnly }) => {
      const { status, directory } = this.#unattached(diskId);
      if (status !== "ready")
        throw new Status("FAILED_PRECONDITION", `disk ${diskId} is ${status}`);
      return { diskId, readOnly, source: directory, path: mountPath };
    });
  }

  summaries(): SimulatedArtifact[] {
    return Array.from(this.#disks.values(), ({ diskId, name, status }) => ({
      id: diskId,
      name,
      nativeState: status,
    }));
  }

  #attachments(): Attachment[] {
    return [...this.#cloud.fleet.live.values()].flatMap(({ id, spec }) =>
      spec.mounts.map(({ diskId, path, readOnly }) => ({
        diskId,
        vmId: id,
        vmName: spec.name,
        mountPath: path,
        mountMode: readOnly ? "ro" : "rw",
      })),
    );
  }

  #unattached(id: string): Disk {
    const disk = this.#disks.get(id);
    if (!disk) throw new Status("NOT_FOUND", `disk not found: ${id}`);
    const holder = this.#attachments().find(({ diskId }) => diskId === id);
    if (holder) throw new Status("FAILED_PRECONDITION", `disk is attached to ${holder.vmName}`);
    return disk;
  }
}
