// What a create is refused for, and the request that it becomes.
import {
  AdapterError,
  type Call,
  type CreateRequest,
  type Mount,
  Preserve,
  readJson,
  refused,
} from "../../adapter.js";
import type { Account } from "./account.js";
import { type Catalog, isInRegion } from "./catalog.js";
import { sealed } from "./env.js";
import { createFailure } from "./errors.js";
import { checkOciReference, sizeFor, shortfallOf } from "./images.js";
import { checkNetwork, networkFields } from "./network.js";
import { LINUX_VM, OwnLabel, type Sandbox, sandboxRecord } from "./records.js";
import { minutesOf } from "./settings.js";
import { type Snapshot, wasMounted } from "./snapshots.js";
import { timersFor } from "./timers.js";
import { replies, type WireSnapshot } from "./wire.js";

type Request = CreateRequest<Snapshot>;

/** Daytona delays its reply to a create or a start for up to this long, until the sandbox runs. */
export const START_HOLD_SECONDS = 30;
/** The event that ends a held create is sent at the same moment as its reply. */
const EVENT_WAIT_MS = 500;
const SYSTEM_PATH = /^\/(proc|sys|dev|boot|etc|bin|sbin|lib|lib64)(\/|$)/;

/** Names are unique among live sandboxes, which is what finds a lost create and joins a keyed one. */
export function nameFor(submission: string): string {
  return `beachside-${submission}`;
}

export async function checkCreate(
  account: Account,
  catalog: Catalog,
  request: Request,
  call: Call,
): Promise<void> {
  const { region } = account;
  if (request.allow || request.network !== "daytona-default")
    checkNetwork(request, await account.egress(call));
  if (request.region && request.region !== region.id && request.region !== region.name) {
    throw refused(
      "UNSUPPORTED",
      `This connection is confined to the region "${region.id}". Open another with target "${request.region}".`,
    );
  }
  request.mounts.forEach(checkMount);
  if (request.image?.kind === "oci") {
    checkOciReference(request.image.value);
    checkClass("container", request);
  } else {
    await sourceOf(account, catalog, request, call);
  }
}

export async function create(
  account: Account,
  catalog: Catalog,
  request: Request,
  call: Call,
): Promise<Sandbox> {
  const json = bodyFor(account, request, await sourceOf(account, catalog, request, call));
  const { events } = account;
  // Waiting for a new socket would take longer than the read that it saves.
  if (events.isInUse) await events.open();
  const end = events.expect(nameFor(request.submission), "started");
  void events.open();
  try {
    const reply = await account.api.send(
      {
        method: "POST",
        path: "/sandbox",
        json,
        holdSeconds: START_HOLD_SECONDS,
        classify: createFailure,
      },
      call,
    );
    // The reply shows the sandbox as it was before the hold.
    const made = readJson(reply, replies.sandbox);
    const change = made.state === "creating" ? await end.within(EVENT_WAIT_MS) : undefined;
    return sandboxRecord(change?.id === made.id ? { ...made, ...change } : made);
  } catch (error) {
    if (error instanceof AdapterError && error.code === "INVALID_ARGUMENT" && request.image) {
      // The snapshot may have changed since it was read, which a fresh read says more exactly.
      catalog.forget(request.image.value);
      await sourceOf(account, catalog, request, call);
    }
    throw error;
  } finally {
    end.cancel();
  }
}

function bodyFor({ config, region }: Account, request: Request, source: WireSnapshot): object {
  const { submission, image, network, labels, mounts, lease } = request;
  const { env, labels: key } = sealed(request.env);
  const timers = timersFor(config, request, source.sandboxClass === LINUX_VM);
  return {
    name: nameFor(submission),
    snapshot: image?.value ?? source.id,
    target: region.id,
    labels: {
      ...labels,
      ...key,
      [OwnLabel.network]: network,
      [OwnLabel.lifetimeMinutes]: timers.ttlMinutes?.toString(),
      [OwnLabel.lease]: lease && `${minutesOf(lease.idleSeconds)}`,
    },
    env,
    volumes: mounts.map(({ volumeId, path, subpath }) => ({ volumeId, mountPath: path, subpath })),
    ...networkFields(request),
    ...timers,
  };
}

/** The snapshot that the sandbox will boot from. Throws unless it gives all that was asked for. */
async function sourceOf(
  { config, region }: Account,
  catalog: Catalog,
  request: Request,
  call: Call,
): Promise<WireSnapshot> {
  const source = request.snapshot?.native ?? (await imageOf(catalog, request, call));
  const named = `Daytona's snapshot "${source.name}"`;
  if (source.state !== "active") {
    const fix = source.state === "inactive" ? " Activate it in Daytona's dashboard or API." : "";
    throw refused("UNAVAILABLE", `${named} is ${source.state}, not active.${fix}`);
  }
  if (!isInRegion(source, region.id))
    throw refused("UNAVAILABLE", `${named} is not in the region "${region.id}".`);
  const shortfall = shortfallOf(source, sizeFor(config, request.resources));
  if (shortfall)
    throw refused("UNSUPPORTED", `${named} ${shortfall}. Use a larger one, or an OCI image.`);
  checkClass(source.sandboxClass ?? "container", request);
  if (request.snapshot && request.mounts.length > 0) checkMountsAtRestore(source);
  return source;
}

async function imageOf(catalog: Catalog, { image }: Request, call: Call): Promise<WireSnapshot> {
  if (!image) {
    throw refused(
      "INVALID_ARGUMENT",
      'No image was given. Pass environment to create(), or connect with one, such as image: "daytona-small".',
    );
  }
  const snapshot = await catalog.recall(image.value, call);
  if (snapshot) return snapshot;
  throw refused(
    "NOT_FOUND",
    `Daytona has no snapshot "${image.value}". See images.list(), or use Image.oci() for an OCI reference.`,
  );
}

function checkClass(sandboxClass: string, { requireSnapshot }: Request): void {
  if (sandboxClass === LINUX_VM) return;
  if (sandboxClass !== "container") {
    const message = `Only Linux containers and VMs are supported, and this image's class is "${sandboxClass}".`;
    throw refused("UNSUPPORTED", message);
  }
  if (requireSnapshot === Preserve.FILESYSTEM_AND_MEMORY) {
    const message = `A container's memory cannot be captured. Use a Linux VM, such as "daytona-vm-small".`;
    throw refused("UNSUPPORTED", message);
  }
}

function checkMount({ path, subpath }: Mount): void {
  if (SYSTEM_PATH.test(path)) {
    const message = `Daytona mounts nothing in a system directory such as ${path}. Try a path under /mnt.`;
    throw refused("INVALID_ARGUMENT", message);
  }
  if (subpath?.includes(".."))
    throw refused("INVALID_ARGUMENT", `Daytona takes no subpath with ".." anywhere in it.`);
}

function checkMountsAtRestore(source: WireSnapshot): void {
  const cannot = "Volumes cannot be mounted when restoring a snapshot";
  if (source.sandboxClass === LINUX_VM) throw refused("UNSUPPORTED", `${cannot} of a Linux VM.`);
  if (wasMounted(source)) throw refused("UNSUPPORTED", `${cannot} whose source had mounts.`);
}
