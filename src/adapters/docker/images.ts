// The engine ties a build to its open request and keeps no record, so this client keeps the build's
// state and log.
import { packTar } from "modern-tar";
import {
  type BuildRequest,
  type Call,
  type ImagePort,
  type ImageRecord,
  pageOf,
  refused,
} from "../../adapter.js";
import type { Engine } from "./api.js";
import { unprepared } from "./errors.js";
import { follow } from "./progress.js";
import { IMAGES, readTag, retire, tagsIn } from "./tags.js";
import * as wire from "./wire.js";

const SOURCE = "beachside.source";
const DOCKERFILE = ".beachside-dockerfile";
const TAR_END_BYTES = 1024;
const MOST_LOG_CHARACTERS = 4 * 2 ** 20;

interface Build {
  log: string;
  /** Set while it builds and after a failure. Undefined once the engine has the image. */
  record: ImageRecord | undefined;
}

/** The context has been filtered already, so its .dockerignore only has to hide these two. */
async function archiveOf({ source, dockerfile }: BuildRequest): Promise<Buffer> {
  const files = {
    [DOCKERFILE]: dockerfile?.text ?? `FROM ${source}\n`,
    ".dockerignore": `.dockerignore\n${DOCKERFILE}\n`,
  };
  const added = await packTar(
    Object.entries(files).map(([name, body]) => ({
      header: { name, size: Buffer.byteLength(body) },
      body,
    })),
  );
  const context = dockerfile?.context?.subarray(0, -TAR_END_BYTES);
  return Buffer.concat(context ? [context, added] : [added]);
}

export function imagePort(engine: Engine): ImagePort {
  const builds = new Map<string, Build>();

  async function readBuilt(id: string, call: Call): Promise<ImageRecord | null> {
    const found = await readTag(engine, IMAGES, id, call);
    const source = found?.engineLabels[SOURCE] || undefined;
    return found && { ...found.record, visibility: "private", source };
  }

  const read = async (id: string, call: Call): Promise<ImageRecord | null> =>
    builds.get(id)?.record ?? readBuilt(id, call);

  async function run(request: BuildRequest, build: Build, call: Call): Promise<string | undefined> {
    const { submission, source, dockerfile } = request;
    const labels = JSON.stringify({ [wire.KIND]: "image", [SOURCE]: dockerfile ? "" : source });
    const query = { t: `${IMAGES}:${submission}`, dockerfile: DOCKERFILE, labels, forcerm: true };
    const headers = { "content-type": "application/x-tar" };
    const body = { bytes: await archiveOf(request) };
    const onLine = ({ stream = "" }: wire.ProgressLine): void => {
      if (build.log.length < MOST_LOG_CHARACTERS) build.log += stream;
    };
    return follow(engine, "POST /build", { query, headers, body, onLine }, call);
  }

  return {
    get: ({ id }, call) => read(id, call),
    find: read,
    readLog: async ({ id }) => Buffer.from(builds.get(id)?.log ?? ""),

    async list(request, call) {
      const page = pageOf(await tagsIn(engine, IMAGES, call), request);
      const records = await Promise.all(page.items.map(({ id }) => readBuilt(id, call)));
      return { ...page, items: records.filter((record) => record !== null) };
    },

    async build(request, call) {
      const { submission: id, source, dockerfile, resources } = request;
      if (resources?.vcpus || resources?.memoryMiB)
        throw refused(
          "UNSUPPORTED",
          "An engine's image has no size. Give resources to the create.",
        );
      if (!dockerfile && !/^\w[\w./:@-]*$/.test(source))
        throw refused("INVALID_ARGUMENT", "Expected an OCI reference, such as python:3.12-slim.");
      const existing = (await read(id, call).catch(unprepared)) ?? builds.get(id)?.record;
      if (existing) return existing;

      const record = { id, nativeState: "building", visibility: "private" } as const;
      const build: Build = { log: "", record };
      builds.set(id, build);
      // It outlives this call, and ends when the session closes its connections.
      void run(request, build, { ...call, signal: new AbortController().signal })
        .catch(String)
        .then((reason) => {
          build.record = reason ? { ...record, nativeState: "failed", reason } : undefined;
        });
      return record;
    },

    async delete({ id }, call) {
      await retire(engine, IMAGES, id, call);
      builds.delete(id);
    },
  };
}
