import type { Runtime } from "../../actors/runtime.js";
import { publicLabels, sandboxStateOf } from "../../actors/sandbox.js";
import type { SandboxInfo } from "../../contract/reports.js";
import type { SandboxRecord } from "../../contract/session.js";
import { commonInfo } from "../info.js";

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
    lease: record?.lease ? { ...record.lease } : null,
    idleStop: record?.idleStop ?? null,
    ...commonInfo(runtime, record, secrets),
  };
}
