// A snapshot or a built image is a tag. An engine cannot delete an image while a container uses it,
// so a deleted one moves to a "retired" tag, which is removed with its last container.
import {
  type Call,
  type Labels,
  path,
  readJson,
  refused,
  type StoredRecord,
} from "../../adapter.js";
import type { Engine } from "./api.js";
import { isRefusal } from "./errors.js";
import * as wire from "./wire.js";

/** Podman would put Docker Hub's prefix on a bare name. */
export const SNAPSHOTS = "localhost/beachside-snapshot";
export const IMAGES = "localhost/beachside-image";
export const RETIRED = "localhost/beachside-retired";

export async function tagsIn(
  engine: Engine,
  repository: string,
  call: Call,
): Promise<{ id: string }[]> {
  const query = { filters: JSON.stringify({ label: [wire.KIND] }) };
  const reply = await engine.send("GET /images/json", { query }, call);
  return readJson(reply, wire.images)
    .flatMap(({ RepoTags }) => RepoTags ?? [])
    .filter((name) => name.startsWith(`${repository}:`))
    .map((name) => ({ id: name.slice(repository.length + 1) }));
}

export async function readTag(
  engine: Engine,
  repository: string,
  id: string,
  call: Call,
): Promise<{ record: StoredRecord; engineLabels: Labels } | null> {
  if (!wire.SUBMISSION.test(id)) return null;
  const image = await engine.read(
    path`GET /images/${`${repository}:${id}`}/json`,
    wire.image,
    call,
  );
  if (!image?.Config.Labels[wire.KIND]) return null;
  const record = { id, nativeState: "ready", createdAt: image.Created, sizeBytes: image.Size };
  return { record, engineLabels: image.Config.Labels };
}

/** Never with force: Podman would then delete the containers that use it. */
const untag = (engine: Engine, name: string, call: Call): Promise<unknown> =>
  engine.sendIfPresent(path`DELETE /images/${name}`, {}, call);

/** Frees a retired image unless it is still in use. A failure is left for the next client. */
export async function release(engine: Engine, id: string, call: Call): Promise<void> {
  await untag(engine, `${RETIRED}:${id}`, call).catch(() => {});
}

export async function retire(
  engine: Engine,
  repository: string,
  id: string,
  call: Call,
): Promise<void> {
  const name = `${repository}:${id}`;
  const query = { repo: RETIRED, tag: id };
  await engine.sendIfPresent(path`POST /images/${name}/tag`, { query }, call);
  await untag(engine, name, call).catch((error: unknown) => {
    // Another client has just released the new tag.
    if (!isRefusal(error, "CONFLICT")) throw error;
    throw refused("CONFLICT", error.message, { retryable: true });
  });
  await release(engine, id, call);
}
