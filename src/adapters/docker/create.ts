import {
  type Call,
  type CreateRequest,
  readJson,
  refused,
  unconfirmed,
  type Variables,
} from "../../adapter.js";
import type { Engine } from "./api.js";
import { embedded } from "./embedded.generated.js";
import { isRefusal, unprepared } from "./errors.js";
import { runChecked } from "./exec.js";
import { pull } from "./pull.js";
import { checkEnforced, checkResources, limitsFor, READ_LIMITS } from "./limits.js";
import { type Allocated, type DockerSandbox, read, recordOf, remove } from "./records.js";
import type { Config } from "./settings.js";
import { checkCommit } from "./snapshots.js";
import { deadlineLine, STATE } from "./state.js";
import { IMAGES, SNAPSHOTS } from "./tags.js";
import { readVolume } from "./volumes.js";
import * as wire from "./wire.js";

/** Enough for a package manager that runs as root. */
const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID"];

export async function checkCreate(
  engine: Engine,
  request: CreateRequest,
  call: Call,
): Promise<void> {
  const { region, resources = {}, mounts } = request;
  if (region !== undefined) throw refused("UNSUPPORTED", "An engine has no region. Leave it out.");
  for (const { path } of mounts) {
    const overlaps = `${STATE}/`.startsWith(`${path}/`) || path.startsWith(`${STATE}/`);
    // Podman joins a mount's fields with commas, and splits them again.
    if (!overlaps && !/[,"\r\n]/.test(path)) continue;
    throw refused(
      "INVALID_ARGUMENT",
      `Cannot mount a volume at ${path}: it overlaps ${STATE}, or holds a comma, quote or line break. Choose a path such as /mnt/data.`,
    );
  }
  const info = await engine.info(call);
  if (info.OSType !== "linux")
    throw refused("UNSUPPORTED", "The engine runs Windows containers. Switch it to Linux ones.");
  checkResources(info, resources);
}

/** A prepared image is one that Beachside built, or any that the engine has already. */
function originOf(
  { snapshot, image }: CreateRequest,
  config: Config,
): { image: string; baseId?: string; mayPull?: boolean } {
  if (snapshot) return { image: `${SNAPSHOTS}:${snapshot.id}`, baseId: snapshot.id };
  const { kind, value } = image ?? config.image;
  if (kind === "oci") return { image: value, mayPull: true };
  return wire.SUBMISSION.test(value)
    ? { image: `${IMAGES}:${value}`, baseId: value }
    : { image: value };
}

function bodyOf(Image: string, spec: wire.SandboxSpec, network: string, limits: object): object {
  return {
    Image,
    Entrypoint: ["/bin/sh", "-c", embedded["main.sh"], "beachside"],
    Cmd: [`${STATE}/deadline`, spec.deadline],
    // The first process ignores every other signal, so that no command can end it.
    StopSignal: "SIGKILL",
    Healthcheck: { Test: ["NONE"] },
    Labels: { [wire.KIND]: "sandbox", [wire.SPEC]: JSON.stringify(spec) },
    Volumes: { [STATE]: {} },
    HostConfig: {
      ...limits,
      Init: false,
      NetworkMode: network === "blocked" ? "none" : "bridge",
      CapDrop: ["ALL"],
      CapAdd: CAPABILITIES,
      SecurityOpt: ["no-new-privileges"],
      Mounts: spec.mounts.map(({ volumeId, path, access }) => ({
        Type: "volume",
        Source: wire.nameOf(volumeId),
        Target: path,
        ReadOnly: access === "read-only",
        VolumeOptions: { NoCopy: true },
      })),
    },
  };
}

/** Safe to repeat. The deadline file comes last, and shows that all of this was done. */
export async function setUp(
  engine: Engine,
  { containerId, spec }: Allocated,
  env: Variables,
  call: Call,
): Promise<void> {
  const { resources, mounts, deadline } = spec;
  const asRoot = { containerId, asRoot: true };
  await engine.send(`POST /containers/${containerId}/start`, {}, call).catch((error: Error) => {
    if (!/\/bin\/sh.*(not found|no such file)/is.test(error.message)) throw error;
    throw refused("UNSUPPORTED", "The image has no /bin/sh. Choose one such as python:3.12-slim.");
  });
  if (resources.vcpus || resources.memoryMiB) {
    const printed = await runChecked(engine, { ...asRoot, script: READ_LIMITS }, call);
    checkEnforced(resources, printed.toString());
  }
  const writable = mounts.filter(({ access }) => access === "read-write").map(({ path }) => path);
  const script = embedded["set-up.sh"];
  const args = [STATE, deadline, ...writable];
  const stdin = `${JSON.stringify(env)}\n`;
  const missing = await runChecked(engine, { ...asRoot, script, args, stdin }, call);
  if (missing.length === 0) return;
  throw refused(
    "UNSUPPORTED",
    `The image lacks the programs${missing.toString()}. Choose one such as python:3.12-slim.`,
  );
}

/** When creates race with one submission, the engine's unique names let only one succeed. */
export async function create(
  engine: Engine,
  config: Config,
  request: CreateRequest,
  call: Call,
): Promise<DockerSandbox> {
  const { submission, labels, env, mounts, resources = {}, network } = request;
  const name = wire.nameOf(submission);
  const { image, baseId, mayPull } = originOf(request, config);
  const limits = limitsFor(await engine.info(call).catch(unprepared), resources);
  // The engine would quietly make a volume that is missing.
  for (const { volumeId } of mounts) {
    if (!(await readVolume(engine, volumeId, call).catch(unprepared)))
      throw refused("NOT_FOUND", `The volume ${volumeId} has been deleted.`);
  }

  const allocate = async (): Promise<Allocated> => {
    const deadline = deadlineLine(request.lease ?? Date.now() + request.lifetimeSeconds * 1000);
    const hasEnv = Object.keys(env).length > 0;
    const spec = {
      submission,
      labels,
      deadline,
      hasEnv,
      resources,
      mounts,
      baseId,
    };
    const body = { json: bodyOf(image, spec, network, limits) };
    const reply = await engine.send("POST /containers/create", { query: { name }, body }, call);
    return { containerId: readJson(reply, wire.identified).Id, spec };
  };
  const made = await allocate()
    .catch(async (error: unknown) => {
      if (!mayPull || !isRefusal(error, "NOT_FOUND")) throw error;
      await pull(engine, image, config.onPull, call);
      return allocate();
    })
    .catch((error: unknown) => (isRefusal(error, "CONFLICT") ? undefined : Promise.reject(error)));

  try {
    if (!made) {
      const winner = await read(engine, name, call);
      if (winner) return winner;
      throw unconfirmed(`The name ${name} is taken, by a container that cannot be read yet.`);
    }
    if (request.requireSnapshot) await checkCommit(engine, made, call);
    await setUp(engine, made, env, call);
    const now = new Date();
    const known = { ...made, nativeState: "running", createdAt: now.toISOString() };
    return recordOf(known, { text: made.spec.deadline, modifiedAt: +now });
  } catch (error) {
    if (!isRefusal(error)) throw error;
    // A container exists, so the error can claim no effect only after it has been removed.
    const stays = unconfirmed(error.message);
    if (!made || error.retryable) throw stays;
    await remove(engine, made, call).catch(() => Promise.reject(stays));
    throw error;
  }
}
