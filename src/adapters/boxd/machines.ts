// Reads machines, and turns them into sandbox records.
import { type Call, Label, type Labels, type SandboxRecord } from "../../adapter.js";
import { type Connection, nameFor } from "./connection.js";
import { nullIfMissing } from "./errors.js";
import { isLabelKey, readSetUp } from "./labels.js";
import { type Machine, machineSchema, machinesSchema } from "./wire.js";

export interface MachineRecord extends SandboxRecord {
  readonly name: string;
  readonly os: string;
  readonly isolated: boolean;
  readonly restored: boolean;
}

export function toRecord(machine: Machine): MachineRecord {
  const { id, name, os, labels, idle } = machine;
  const idleSeconds = idle.suspendAfter || idle.hibernateAfter;
  const { done, seconds: keepSeconds } = readSetUp(labels);
  const isLeased = idle.suspendAfter > 0 && keepSeconds !== undefined;
  return {
    id,
    name,
    os,
    labels,
    nativeState: machine.status,
    createdAt: machine.createdAt,
    expiresAt: machine.deleteAt,
    idleStop: idleSeconds > 0 ? { seconds: idleSeconds, action: "suspend" } : undefined,
    lease: isLeased ? { idleSeconds: idle.suspendAfter, keepSeconds } : undefined,
    needsSetUp: !done,
    isolated: machine.networking.isolated,
    restored: machine.source !== null,
  };
}

export async function getMachine(
  { api, org }: Connection,
  id: string,
  call: Call,
): Promise<MachineRecord | null> {
  const machine = await api
    .read(`read machine ${id}`, machineSchema, call, ({ machines }) => machines.get(id))
    .catch(nullIfMissing);
  // boxd also resolves names, and looks in every org that the key can see.
  return machine?.id === id && machine.org?.id === org ? toRecord(machine) : null;
}

export async function listMachines(
  { api, org }: Connection,
  labels: Labels,
  call: Call,
): Promise<MachineRecord[]> {
  // No machine has such a key, and one with "=" in it would be read as another.
  if (!Object.keys(labels).every(isLabelKey)) return [];
  const all = await api.read("list machines", machinesSchema, call, ({ machines }) =>
    machines.list({ org, labels }),
  );
  return all.filter((one) => one.org?.id === org && one.status !== "destroyed").map(toRecord);
}

export async function findMachine(
  connection: Connection,
  submission: string,
  call: Call,
): Promise<MachineRecord | null> {
  const labelled = await listMachines(connection, { [Label.submission]: submission }, call);
  // A fork, or a restore made elsewhere, inherits the label but not the name.
  return labelled.find(({ name }) => name === nameFor(submission)) ?? null;
}
