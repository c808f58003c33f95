import { parse } from "../../contract/parse.js";
import type { VolumeInfo } from "../../contract/reports.js";
import type { MountAccess } from "../../contract/values.js";
import type { View } from "../stateful.js";
import { Stored } from "../stored/handle.js";
import { mountPlace, type MountSpec } from "./mount.js";

export class Volume extends Stored<"volume", VolumeInfo> {
  /** Describes a mount for `create({ mounts })`. It is read-write unless you say otherwise. */
  at(
    path: string,
    options?: { access?: MountAccess | undefined; subpath?: string | undefined },
  ): MountSpec {
    return { volume: this.reference, ...parse(mountPlace, { ...options, path }, "mount") };
  }
}

/** Storage that sandboxes mount. It outlives them. */
export interface VolumeHandle extends View<Volume> {}
