import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Beachside, type ConnectOptions, type TransitionEvent } from "beachside";
import { type InspectorOptions, startInspector } from "beachside/inspector";
import { startDaytonaSimulator } from "beachside/simulators";
import { onTestFinished } from "vitest";

/** A client on a simulator, and its inspector. All three close with the test. */
export async function inspected(options?: InspectorOptions, connect?: ConnectOptions) {
  const simulator = await startDaytonaSimulator();
  onTestFinished(() => simulator.close());
  const client = await Beachside.connect(simulator.adapter(), { reconcileSeconds: 0, ...connect });
  onTestFinished(() => client.close());
  const inspector = await startInspector(client, options);
  onTestFinished(() => inspector.close());
  return { simulator, client, inspector };
}

export async function temporaryFile(content: string | Uint8Array = "") {
  const folder = await mkdtemp(join(tmpdir(), "inspector-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  const path = join(folder, "my história.jsonl");
  await writeFile(path, content);
  return path;
}

export function transition(changes: Partial<TransitionEvent> = {}): TransitionEvent {
  return {
    kind: "sandbox",
    id: "box",
    from: null,
    to: "running",
    event: "seen.running",
    at: 0,
    ...changes,
  };
}

export function jsonLines(transitions: readonly TransitionEvent[]) {
  return transitions.map((each) => `${JSON.stringify(each)}\n`).join("");
}
