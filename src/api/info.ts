// Picks what callers may see out of an adapter's records, which can hold anything.
import { redact } from "../actors/failures.js";
import type { Runtime } from "../actors/runtime.js";
import { publicLabels, sandboxStateOf } from "../actors/sandbox.js";
import { type StoredRecords, storedStateOf } from "../actors/stored.js";
import type { StoredReference } from "../contract/references.js";
import type { ImageInfo, SandboxInfo, SnapshotInfo, VolumeInfo } from "../contract/reports.js";
import type {
  ImageRecord,
  SandboxRecord,
  SnapshotRecord,
  StoredRecord,
} from "../contract/session.js";
import type { StoredKind } from "../contract/states.js";

export interface StoredInfos {
  snapshot: SnapshotInfo;
  volume: VolumeInfo;
  image: ImageInfo;
}

function common(
  runtime: Runtime,
  record: StoredRecord | null,
  secrets: readonly string[] = [],
): Pick<SandboxInfo, "nativeState" | "createdAt" | "reason" | "observedAt"> {
  return {
    nativeState: record?.nativeState ?? null,
    createdAt: record?.createdAt ?? null,
    reason: record?.reason ? redact(record.reason, runtime.caller.secrets(secrets)) : null,
    observedAt: new Date().toISOString(),
  };
}

export function sandboxInfo(
  runtime: Runtime,
  id: string,
  record: SandboxRecord | null,
  secrets?: readonly string[],
): SandboxInfo {
  return {
    id,
    reference: { ...runtime.origin, kind: "sandbox", id },
    state: record ? sandboxStateOf(runtime, record) : "deleted",
    labels: publicLabels(record?.labels ?? {}),
    expiresAt: record?.expiresAt ?? null,
    idleStop: record?.idleStop ?? null,
    ...common(runtime, record, secrets),
  };
}

const particulars = {
  snapshot: (record: SnapshotRecord | null) => ({
    preserve: record?.preserve ?? null,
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
    ...common(runtime, record),
    ...particulars[kind](record as never),
  } as never;
}
