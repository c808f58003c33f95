import { redact } from "../actors/failures.js";
import type { Runtime } from "../actors/runtime.js";
import type { SandboxInfo } from "../contract/reports.js";
import type { StoredRecord } from "../contract/session.js";

/** Picks what callers may see out of an adapter's record, which can hold anything. */
export function commonInfo(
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
