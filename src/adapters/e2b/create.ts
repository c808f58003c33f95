import {
  type Call,
  type CreateRequest,
  type Labels,
  path,
  Preserve,
  readJson,
  refused,
  sealEnv,
} from "../../adapter.js";
import type { Api } from "./api.js";
import { egressFor } from "./network.js";
import { OwnLabel, type Sandbox } from "./records.js";
import type { Config } from "./settings.js";
import { replies } from "./wire.js";

/** Holds the key to the sealed variables. Commands do not inherit names that start with `bs_`. */
export const ENV_KEY_VARIABLE = "bs_env_key";
const MOST_ENV_BYTES = 256 * 1024;

export function checkCreate(request: CreateRequest, { ephemeral }: Config): void {
  const { region, resources, requireSnapshot, env } = request;
  const unsupported = (message: string): Error => refused("UNSUPPORTED", message);
  if (region !== undefined) throw unsupported("E2B has no regions to choose. Leave region out.");
  if (resources?.vcpus !== undefined || resources?.memoryMiB !== undefined)
    throw unsupported("On E2B, size comes from the template. Set image to one of that size.");
  if (requireSnapshot && (ephemeral || requireSnapshot === Preserve.FILESYSTEM))
    throw unsupported("E2B's snapshots keep memory too, and an ephemeral sandbox takes none.");
  if (Buffer.byteLength(JSON.stringify(env)) > MOST_ENV_BYTES)
    throw refused("INVALID_ARGUMENT", "On E2B, env holds at most 256 KiB. Put the rest in a file.");
  egressFor(request);
}

async function volumeName(api: Api, id: string, call: Call): Promise<string> {
  const volume = await api.lookUp(path`/volumes/${id}`, replies.volume, call);
  if (volume) return volume.name;
  throw refused("NOT_FOUND", `Cannot mount volume ${id}: it has been deleted.`);
}

export async function create(
  api: Api,
  { ephemeral }: Config,
  request: CreateRequest,
  call: Call,
): Promise<Sandbox> {
  const { snapshot, image, lease, mounts } = request;
  const timeout = lease?.idleSeconds ?? request.lifetimeSeconds;
  const env = Object.keys(request.env).length > 0 ? sealEnv(request.env) : undefined;
  const labels: Labels = {
    ...request.labels,
    [OwnLabel.window]: String(timeout),
    ...(lease && { [OwnLabel.leased]: "1" }),
    ...(env && { [OwnLabel.env]: env.sealed }),
    ...(request.isFork && snapshot && { [OwnLabel.forkedBy]: snapshot.id }),
  };
  const volumeMounts = await Promise.all(
    mounts.map(async (at) => ({ name: await volumeName(api, at.volumeId, call), path: at.path })),
  );
  const json = {
    templateID: snapshot?.id ?? image?.value,
    timeout,
    // Otherwise a sandbox that was ever paused or captured goes back to that state at its deadline.
    autoPause: !ephemeral,
    autoResume: { enabled: false },
    network: { allowPublicTraffic: false, ...egressFor(request) },
    metadata: labels,
    // Always sent, because a restore that sends none inherits its source's.
    envVars: { [ENV_KEY_VARIABLE]: env?.key ?? "-" },
    volumeMounts: mounts.length > 0 ? volumeMounts : undefined,
  };
  const reply = await api.send({ method: "POST", path: "/v2/sandboxes", json, blocks: true }, call);
  const started = readJson(reply, replies.started);
  return { id: started.sandboxID, nativeState: "running", labels, lease, mounts, started };
}
