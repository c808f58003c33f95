import type { ListedProcess } from "../api/process/manager.js";
import type { SandboxHandle } from "../api/sandbox/handle.js";
import { BeachsideError } from "../contract/errors.js";

/** The newest process with this name, or else the only one whose id starts with it. */
export async function findProcess(
  box: SandboxHandle,
  given: string,
  signal: AbortSignal,
): Promise<ListedProcess> {
  const all = await box.processes.list({ signal });
  const [byId, ...others] = all.filter(({ id }) => given !== "" && id.startsWith(given));
  const found = all.findLast(({ name }) => name === given) ?? (others.length === 0 && byId);
  if (found) return found;
  const names = [...new Set(all.flatMap(({ name }) => name ?? []))].slice(-20).join(", ");
  const message = byId
    ? `Several processes have an id that starts with "${given}". Give more of it.`
    : `Sandbox ${box.id} has no process "${given}". Named ones: ${names || "none"}.`;
  throw new BeachsideError(byId ? "INVALID_ARGUMENT" : "NOT_FOUND", message, { effect: "none" });
}
