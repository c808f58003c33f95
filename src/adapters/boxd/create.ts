import type * as Sdk from "@boxd-sh/sdk";
import { type Call, type CreateRequest, type Labels, refused } from "../../adapter.js";
import { type Connection, nameFor } from "./connection.js";
import { egressEntries } from "./egress.js";
import { isRefusal } from "./errors.js";
import { checkLabels, type Egress, SET_UP_LABEL, writeSetUp } from "./labels.js";
import { findMachine, type MachineRecord, toRecord } from "./machines.js";
import { clampLifetime } from "./settings.js";
import { MiB, vcpusFor } from "./sizes.js";
import type { CaptureRecord } from "./snapshots.js";
import { checkMounts } from "./volumes.js";
import { machineSchema } from "./wire.js";

type Request = CreateRequest<CaptureRecord>;
type Params = NonNullable<Parameters<Sdk.Machines["create"]>[0]>;

function deleteAfter({ lease, lifetimeSeconds }: Request): number {
  return clampLifetime(lease?.keepSeconds ?? lifetimeSeconds);
}

function egressOf({ allow, network }: Request): Egress | undefined {
  if (allow) return allow.internet ? undefined : "listed";
  return network === "blocked" ? "blocked" : undefined;
}

function labelsFor(request: Request): Labels {
  const setUp = writeSetUp({
    done: false,
    seconds: deleteAfter(request),
    egress: egressOf(request),
  });
  return { ...request.labels, [SET_UP_LABEL]: setUp };
}

export async function checkCreate(
  connection: Connection,
  request: Request,
  call: Call,
): Promise<void> {
  const { region, snapshot, resources = {}, mounts, submission } = request;
  if (region !== undefined) {
    throw refused(
      "UNSUPPORTED",
      "The boxd adapter works in its endpoint's region only. Leave region out.",
    );
  }
  checkLabels(labelsFor(request));
  vcpusFor(resources);
  if (request.allow) egressEntries(request.allow);
  if (snapshot && snapshot.os !== "linux")
    throw refused("UNSUPPORTED", `Snapshot ${snapshot.id} is not of a Linux machine.`);
  const { vcpus = 0, memoryMiB = 0 } = resources;
  if (snapshot && (vcpus > snapshot.vcpus || memoryMiB * MiB > snapshot.memoryBytes)) {
    throw refused(
      "UNSUPPORTED",
      `A boxd restore keeps the captured size, ${snapshot.vcpus} vCPUs and ${snapshot.memoryBytes / MiB} MiB. Leave resources out.`,
    );
  }
  if (mounts.length > 0) await checkMounts(connection, mounts, nameFor(submission), call);
}

function paramsFor({ org, settings }: Connection, request: Request): Params {
  const { snapshot, image, resources, mounts } = request;
  const config = {
    // Left out, boxd freezes the machine after 30 s without traffic, however busy it is.
    autoSuspendTimeout: request.lease?.idleSeconds ?? 0,
    ssh: false,
  };
  const common = {
    org,
    name: nameFor(request.submission),
    // Otherwise the guest reaches its peers and holds the org's credentials.
    isolated: true,
    labels: labelsFor(request),
    deleteAfter: deleteAfter(request),
  };
  if (snapshot)
    return { ...common, config, fromSnapshot: snapshot.id, snapshotVersion: snapshot.version };
  const volumes = mounts.map(({ volumeId, path, access }) => ({
    diskId: volumeId,
    mountPath: path,
    readOnly: access === "read-only",
  }));
  const vcpu = vcpusFor(resources ?? {}) ?? vcpusFor(settings.resources);
  return { ...common, image: image?.value, config: { ...config, vcpu, volumes } };
}

/**
 * Where a create's reply shows no expiry, the SDK sets it in a second call, and would report that
 * call's refusal as the create's own, without the machine's id. Set-up tries again instead.
 */
function createDespiteExpiry(machines: Sdk.Machines, params: Params): Promise<unknown> {
  const setExpiry = machines.setDeleteAfter.bind(machines);
  machines.setDeleteAfter = (id, seconds) => setExpiry(id, seconds).catch(() => null);
  return machines.create(params);
}

export async function createMachine(
  connection: Connection,
  request: Request,
  call: Call,
): Promise<MachineRecord> {
  try {
    const machine = await connection.api.read("create a machine", machineSchema, call, (sdk) =>
      createDespiteExpiry(sdk.machines, paramsFor(connection, request)),
    );
    // When the SDK cannot read the new machine back, all but its id and name are placeholders.
    return toRecord(
      machine.org ? machine : { ...machine, status: "pending", labels: labelsFor(request) },
    );
  } catch (error) {
    // The name is taken by another create with the same key, or by this create's first attempt.
    const isTaken = isRefusal(error, "CONFLICT");
    const winner = isTaken && (await findMachine(connection, request.submission, call));
    if (winner) return winner;
    throw error;
  }
}
