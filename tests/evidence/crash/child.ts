// A process that makes one call and dies during it, or that recovers one. It reports in JSON lines.
import { writeSync } from "node:fs";
import {
  Beachside,
  type BeachsideError,
  type ExecOutput,
  type RecoveryReference,
  type ResourceReference,
  type SandboxHandle,
  type SnapshotResult,
} from "beachside";
import { boatAdapter } from "beachside/boat";
import { boxdAdapter } from "beachside/boxd";
import { e2bAdapter } from "beachside/e2b";
import { daytonaAdapter } from "beachside/daytona";
import { type CallName, CALLS } from "./calls.js";

const ADAPTERS = { daytona: daytonaAdapter, boat: boatAdapter, boxd: boxdAdapter, e2b: e2bAdapter };

export interface Account {
  readonly cloud: keyof typeof ADAPTERS;
  readonly credentials: unknown;
  readonly config: unknown;
}

export interface Crash {
  readonly call: CallName;
  readonly subject?: ResourceReference;
  /** Dies just after saving this checkpoint, or as late as it can without saving another. */
  readonly dies?: { readonly checkpoint: number; readonly when: "at" | "after" };
}

export interface Recovery {
  readonly reference: RecoveryReference;
  readonly reconcileSeconds: number;
}

export interface Report {
  readonly reference?: ResourceReference;
  readonly stdout?: number[];
  readonly error?: Pick<BeachsideError, "code" | "effect" | "message" | "outcome">;
}

const say = (line: unknown) => writeSync(1, `${JSON.stringify(line)}\n`);
const die = () => process.kill(process.pid, "SIGKILL");

const [{ cloud, ...settings }, job]: [Account, Crash | Recovery] = JSON.parse(process.argv[2]!);
const setup = { adapter: ADAPTERS[cloud], ...settings };

async function crash({ call, subject, dies }: Crash) {
  let saved = 0;
  const onReference = (reference: RecoveryReference) => {
    if (saved === dies?.checkpoint) die();
    say(reference);
    if (++saved === dies?.checkpoint && dies.when === "at") die();
  };
  await CALLS[call](await Beachside.connect(setup, { onReference }), subject);
  die();
}

async function recover({ reference, reconcileSeconds }: Recovery): Promise<Report> {
  await using client = await Beachside.connect(setup, { reconcileSeconds });
  try {
    const operation = await client.recover(reference);
    await operation.continue();
    const result = (await operation.wait()) as SandboxHandle | SnapshotResult | ExecOutput;
    if ("stdout" in result) return { stdout: [...result.stdout] };
    return { reference: ("capture" in result ? result.snapshot : result).reference };
  } catch (error) {
    const { code, effect, message, outcome } = error as BeachsideError;
    return { error: { code, effect, message, outcome } };
  }
}

if ("call" in job) await crash(job);
else say(await recover(job));
