import type * as Sdk from "@boxd-sh/sdk";
import type { Call } from "../../contract/call.js";
import { UnsupportedFeatureError } from "../../contract/errors.js";
import type { CreateRequest } from "../../contract/session.js";
import type { Labels } from "../../contract/values.js";
import { limitMethod } from "./channel.js";
import { type Connection, nameFor } from "./connection.js";
import { isRefusal } from "./errors.js";
import { checkLabels, SET_UP_LABEL } from "./labels.js";
import { findMachine, type MachineRecord, toRecord } from "./machines.js";
import { routeName } from "./previews.js";
import { clampLifetime } from "./settings.js";
import { MiB, vcpusFor } from "./sizes.js";
import type { CaptureRecord } from "./snapshots.js";
import { checkMounts } from "./volumes.js";
import { machineSchema } from "./wire.js";

type Request = CreateRequest<CaptureRecord>;
type Params = NonNullable<Parameters<Sdk.Machines["create"]>[0]>;

function labelsFor({ labels, lifetimeSeconds }: Request): Labels {
  return { ...labels, [SET_UP_LABEL]: String(clampLifetime(lifetimeSeconds)) };
}

export async function checkCreate(
  connection: Connection,
  request: Request,
  call: Call,
): Promise<void> {
  const { region, snapshot, resources = {}, mounts, submission } = request;
  if (region !== undefined) {
    throw new UnsupportedFeatureError(
      "The boxd adapter works in its endpoint's region only. Leave region out.",
    );
  }
  checkLabels(labelsFor(request));
  vcpusFor(resources);
  if (snapshot && snapshot.os !== "linux")
    throw new UnsupportedFeatureError(`Snapshot ${snapshot.id} is not of a Linux machine.`);
  const { vcpus = 0, memoryMiB = 0 } = resources;
  if (snapshot && (vcpus > snapshot.vcpus || memoryMiB * MiB > snapshot.memoryBytes)) {
    throw new UnsupportedFeatureError(
      `A boxd restore keeps the captured size, ${snapshot.vcpus} vCPUs and ${snapshot.memoryBytes / MiB} MiB. Leave resources out.`,
    );
  }
  if (mounts.length > 0) await checkMounts(connection, mounts, nameFor(submission), call);
}

function paramsFor({ org, settings }: Connection, request: Request): Params {
  const { snapshot, image, resources, mounts } = request;
  const config = {
    // Otherwise boxd freezes the machine after 30 s without traffic, however busy it is.
    autoSuspendTimeout: 0,
    proxies: settings.routedPorts.map((port) => ({ name: routeName(port), port })),
  };
  const common = {
    org,
    name: nameFor(request.submission),
    // Otherwise the guest reaches its peers and holds the org's credentials.
    isolated: true,
    labels: labelsFor(request),
    deleteAfter: clampLifetime(request.lifetimeSeconds),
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
    const machine = await connection.api.read("create a machine", machineSchema, call, (sdk) => {
      // The SDK probes the server before a restore, and goes on if that fails, but not if it hangs.
      limitMethod(sdk.machines, "ListSnapshotVersions", call.requestSeconds / 2);
      return createDespiteExpiry(sdk.machines, paramsFor(connection, request));
    });
    // When the SDK cannot read the new machine back, all but its id and name are placeholders.
    return toRecord(
      machine.org ? machine : { ...machine, status: "pending", labels: labelsFor(request) },
    );
  } catch (error) {
    // The name is taken when another client's create with the same key was quicker.
    const mayHaveRaced = request.keyed && isRefusal(error, "CONFLICT");
    const winner = mayHaveRaced && (await findMachine(connection, request.submission, call));
    if (winner) return winner;
    throw error;
  }
}
