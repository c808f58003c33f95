import {
  Advice,
  type CapturePlan,
  pageOf,
  path,
  Preserve,
  refused,
  type SnapshotPort,
  type SnapshotRecord,
} from "../../adapter.js";
import type { Account } from "./account.js";
import {
  type Catalog,
  type CatalogRecord,
  catalogRecord,
  isCapture,
  isInRegion,
} from "./catalog.js";
import { lifecycleFailure } from "./errors.js";
import { hasMounts, type Sandbox } from "./records.js";
import { checkKeepsMemory, checkSurvivesStop } from "./suspension.js";
import type { WireSnapshot } from "./wire.js";

export interface Snapshot extends SnapshotRecord, CatalogRecord {}

/** A snapshot has no labels, so what Daytona does not record about a capture goes in its name. */
const CAPTURE_NAME =
  /^beachside-capture-(?<submission>[0-9a-f]{24})(?<memory>-memory)?(?<mounted>-mounted)?$/;

function nameFor(submission: string, memory: boolean, mounted: boolean): string {
  return `beachside-capture-${submission}${memory ? "-memory" : ""}${mounted ? "-mounted" : ""}`;
}

function partsOf({ name }: WireSnapshot): Readonly<Record<string, string>> | undefined {
  return CAPTURE_NAME.exec(name)?.groups;
}

export function wasMounted(snapshot: WireSnapshot): boolean {
  return partsOf(snapshot)?.mounted !== undefined;
}

function snapshotRecord(native: WireSnapshot): Snapshot {
  const parts = partsOf(native);
  return {
    ...catalogRecord(native),
    preserve: parts && (parts.memory ? Preserve.FILESYSTEM_AND_MEMORY : Preserve.FILESYSTEM),
    sourceSandboxId: native.sourceSandboxId ?? undefined,
  };
}

function plan(source: Sandbox, preserve: Preserve, restartSource: boolean): CapturePlan {
  const { id, nativeState } = source;
  const keepsMemory = preserve === Preserve.FILESYSTEM_AND_MEMORY;
  if (keepsMemory) checkKeepsMemory(source);
  const from = keepsMemory ? ["started"] : ["started", "stopped"];
  if (!from.includes(nativeState)) {
    throw refused(
      "CONFLICT",
      `Cannot capture the ${preserve} of sandbox ${id} while Daytona has it ${nativeState}. ${Advice.resume}`,
    );
  }
  if (keepsMemory || nativeState === "stopped") return { preserve };
  checkSurvivesStop(source);
  return { preserve, stopSource: true, restartSource };
}

export function snapshotPort(
  { api, config, organization, region }: Account,
  catalog: Catalog,
): SnapshotPort<Sandbox, Snapshot> {
  return {
    plan: (source, preserve = config.snapshots.preserve) =>
      plan(source, preserve, config.snapshots.restartAfterCapture),

    // The reply is the sandbox, and names no snapshot.
    async capture(source, { submission, preserve }, call) {
      const includeMemory = preserve === Preserve.FILESYSTEM_AND_MEMORY;
      await api.send(
        {
          method: "POST",
          path: path`/sandbox/${source.id}/snapshot`,
          json: { name: nameFor(submission, includeMemory, hasMounts(source)), includeMemory },
          classify: lifecycleFailure,
        },
        call,
      );
    },

    async find(submission, call) {
      const candidates = await catalog.search(submission, call);
      const native = candidates.find((snapshot) => partsOf(snapshot)?.submission === submission);
      return native ? snapshotRecord(native) : null;
    },

    async get({ id }, call) {
      const native = await catalog.get(id, call);
      if (!native || isCapture(native)) return native && snapshotRecord(native);
      const message = `"${native.name}" is an image, not a sandbox's snapshot. Use images.get().`;
      throw refused("INVALID_ARGUMENT", message);
    },

    async list(page, call) {
      const all = await catalog.search(undefined, call);
      const captures = all.filter((native) => isCapture(native) && isInRegion(native, region.id));
      return pageOf(captures.map(snapshotRecord), page);
    },

    delete: ({ native }, call) => catalog.delete(native, organization, call),
  };
}
