import {
  type BuildRequest,
  type Call,
  type ImagePort,
  type ImageRecord,
  isOk,
  pageOf,
  path,
  readJson,
  refused,
  type Resources,
  unconfirmed,
} from "../../adapter.js";
import type { Account } from "./account.js";
import { nullOn } from "./api.js";
import {
  type Catalog,
  type CatalogRecord,
  catalogRecord,
  isCapture,
  poolsUsing,
} from "./catalog.js";
import { pushContext } from "./contexts.js";
import type { Config } from "./settings.js";
import { trustedToolbox } from "./toolbox.js";
import { replies, type WireSnapshot, type WireWarmPool } from "./wire.js";

interface BuiltImage extends ImageRecord, CatalogRecord {}

/** In Daytona's units: whole vCPUs and whole GiB. */
interface Size {
  readonly cpu: number | undefined;
  readonly memory: number | undefined;
}

const DIGEST = /@sha256:[0-9a-f]{64}$/;
/** A colon before the last slash starts a registry's port, not a tag. */
const FIXED_TAG = /:(?!(latest|lts|stable)$)\w[\w.-]*$/;

export function checkOciReference(reference: string): void {
  if (DIGEST.test(reference) || (FIXED_TAG.test(reference) && !/[@\s]/.test(reference))) return;
  throw refused(
    "INVALID_ARGUMENT",
    `Daytona builds only from a fixed tag or a sha256 digest, and "${reference}" has neither. Use one such as "python:3.12-slim", and not latest, lts or stable.`,
  );
}

/** The call's resources over the connection's, rounded up. */
export function sizeFor({ resources }: Config, wanted: Resources | undefined): Size {
  const vcpus = wanted?.vcpus ?? resources?.vcpus;
  const memoryMiB = wanted?.memoryMiB ?? resources?.memoryMiB;
  return { cpu: vcpus && Math.ceil(vcpus), memory: memoryMiB && Math.ceil(memoryMiB / 1024) };
}

/** How a snapshot falls short of a size, if it does. */
export function shortfallOf(
  snapshot: WireSnapshot,
  { cpu = 0, memory = 0 }: Size,
): string | undefined {
  if (snapshot.cpu < cpu) return `has ${snapshot.cpu} vCPU, not the ${cpu} asked for`;
  if (snapshot.mem < memory)
    return `has ${snapshot.mem} GiB of memory, not the ${memory} asked for`;
  return undefined;
}

function nameFor(submission: string): string {
  return `beachside-image-${submission}`;
}

function imageRecord(native: WireSnapshot, pools?: readonly WireWarmPool[]): BuiltImage {
  return {
    ...catalogRecord(native),
    visibility: native.general ? "public" : "private",
    source: native.imageName || undefined,
    dependencies: pools && poolsUsing(native, pools),
  };
}

export function imagePort(
  { api, config, organization, region }: Account,
  catalog: Catalog,
): ImagePort<BuiltImage> {
  const poolsIfReadable = (call: Call): Promise<WireWarmPool[] | undefined> =>
    catalog.warmPools(call).catch(() => undefined);

  /** A key or a Dockerfile's digest names its image, so an earlier call may have built it already. */
  function reuse(
    earlier: WireSnapshot,
    { source, dockerfile, resources }: BuildRequest,
  ): BuiltImage {
    const isSame = dockerfile !== undefined || earlier.imageName === source;
    if (isSame && !shortfallOf(earlier, sizeFor(config, resources))) return imageRecord(earlier);
    throw refused(
      "CONFLICT",
      dockerfile
        ? `This Dockerfile has already built the smaller image ${earlier.id}. Name resources in the build, or delete that image.`
        : `This key has already built image ${earlier.id} from other input. Use another key, or delete that image.`,
    );
  }

  async function recipeFor({ source, dockerfile }: BuildRequest, call: Call): Promise<object> {
    if (!dockerfile) {
      checkOciReference(source);
      return { imageName: source };
    }
    const { text, context } = dockerfile;
    const contextHashes = context ? [await pushContext(api, context, call)] : [];
    return { buildInfo: { dockerfileContent: text, contextHashes } };
  }

  return {
    async build(request, call) {
      const name = nameFor(request.submission);
      const built = request.dockerfile && (await catalog.get(name, call));
      if (built) return reuse(built, request);
      const recipe = await recipeFor(request, call);
      const json = { name, regionId: region.id, ...recipe, ...sizeFor(config, request.resources) };
      const reply = await api
        .send({ method: "POST", path: "/snapshots", json }, call)
        .catch(nullOn("CONFLICT"));
      if (reply) return imageRecord(readJson(reply, replies.snapshot));
      const earlier = await catalog.get(name, call);
      if (earlier) return reuse(earlier, request);
      throw unconfirmed(`Daytona says that "${name}" exists, but does not show it.`);
    },

    // Not the stream that follows a build, which never ends if the build fails.
    async readLog({ id, native }, call) {
      if (!native.buildInfo) return undefined;
      const address = await api.read(path`/snapshots/${id}/build-logs-url`, replies.address, call);
      const url = trustedToolbox(address.url, config);
      const reply = await api.sendTo({ what: "Daytona's build log", method: "GET", url }, call);
      return isOk(reply) ? reply.body : undefined;
    },

    async find(submission, call) {
      const native = await catalog.get(nameFor(submission), call);
      return native && imageRecord(native);
    },

    async get({ id }, call) {
      const native = await catalog.get(id, call);
      // Pools are not read while a build or a deletion is being polled, which would double the
      // requests.
      const atRest = native?.state === "active" || native?.state === "inactive";
      return native && imageRecord(native, atRest ? await poolsIfReadable(call) : undefined);
    },

    async list(page, call) {
      const [all, pools] = await Promise.all([
        catalog.search(undefined, call),
        poolsIfReadable(call),
      ]);
      const images = all.map((native) => imageRecord(native, pools));
      return pageOf(images, page);
    },

    async delete({ native }, call) {
      if (!isCapture(native)) return catalog.delete(native, organization, call);
      const message = `"${native.name}" was captured from a sandbox. Use snapshots.delete().`;
      throw refused("INVALID_ARGUMENT", message);
    },
  };
}
