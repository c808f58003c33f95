import type { Runtime } from "../../actors/runtime.js";
import { type StoredRecords, storedStateOf } from "../../actors/stored.js";
import type { StoredReference } from "../../contract/references.js";
import type { ImageInfo, SnapshotInfo, VolumeInfo } from "../../contract/reports.js";
import type { ImageRecord, SnapshotRecord } from "../../contract/session.js";
import type { StoredKind } from "../../contract/states.js";
import { commonInfo } from "../info.js";

export interface StoredInfos {
  snapshot: SnapshotInfo;
  volume: VolumeInfo;
  image: ImageInfo;
}

const particulars = {
  snapshot: (record: SnapshotRecord | null) => ({
    preserve: record?.preserve ?? null,
    labels: { ...record?.labels },
    sourceSandboxId: record?.sourceSandboxId ?? null,
  }),
  volume: () => ({}),
  image: (record: ImageRecord | null) => ({
    visibility: record?.visibility ?? null,
    source: record?.source ?? null,
    dependencies: record?.dependencies ?? null,
  }),
};

export function storedInfo<Kind extends StoredKind>(
  runtime: Runtime,
  reference: StoredReference<Kind>,
  record: StoredRecords[Kind] | null,
): StoredInfos[Kind] {
  const { kind, id } = reference;
  return {
    id,
    reference,
    state: record ? storedStateOf(runtime, kind, record) : "deleted",
    name: record?.name ?? null,
    sizeBytes: record?.sizeBytes ?? null,
    ...commonInfo(runtime, record),
    ...particulars[kind](record as never),
  } as never;
}
