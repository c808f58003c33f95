import * as z from "zod";
import { Refusal, type Route } from "../../kit/http.js";
import type { Builds } from "../builds.js";
import type { Cloud } from "../cloud.js";
import { bodyOf, checked } from "../errors.js";
import { buildInfoOf, compareText, type SnapshotRecord } from "../records.js";
import type { Snapshot } from "../snapshots.js";
import { limitSchema } from "./list.js";

const REACTIVATION_MS = 10 * 60_000;

const buildSchema = z
  .object({
    name: z.string().regex(/^[\w.:-]+(\/[\w.:-]+)*$/, "Invalid snapshot name"),
    imageName: z
      .string()
      .regex(
        /^\S+(@sha256:[0-9a-f]{64}|:(?!latest$)\w[\w.-]*)$/,
        'needs a digest, or a tag other than "latest"',
      )
      .optional(),
    buildInfo: z
      .object({ dockerfileContent: z.string(), contextHashes: z.array(z.string()).default([]) })
      .optional(),
    regionId: z.string().optional(),
    sandboxClass: z.enum(["container", "linux-vm"]).default("container"),
    cpu: z.int().positive().default(1),
    memory: z.int().positive().default(1),
    disk: z.int().positive().default(3),
    entrypoint: z.array(z.string()).nullable().default(null),
  })
  .refine((body) => !body.imageName !== !body.buildInfo, "Specify either imageName or buildInfo");

const listSchema = z.object({
  page: z.coerce.number().int().min(1).default(1),
  limit: limitSchema,
  name: z.string().toLowerCase().default(""),
  sourceSandboxId: z.string().optional(),
  sort: z.enum(["name", "state", "lastUsedAt", "createdAt"]).default("lastUsedAt"),
  order: z.enum(["asc", "desc"]).default("desc"),
});

/** One resource stands for both built images and captures. */
export function snapshotRoutes(
  route: Route,
  { kit, account, snapshots }: Cloud,
  builds: Builds,
): void {
  const ownById = (id = ""): Snapshot => {
    const snapshot = snapshots.own.get(id);
    if (snapshot) return snapshot;
    throw new Refusal(404, `Snapshot ${id} not found`);
  };

  route("POST /snapshots", "image.build", async (c) => {
    account.require("write:snapshots");
    const { memory, regionId, buildInfo, imageName = "", ...body } = await bodyOf(c, buildSchema);
    account.checkSize({ ...body, memory });
    const record = snapshots.draft({
      ...body,
      imageName,
      buildInfo: buildInfo && buildInfoOf(buildInfo.dockerfileContent, kit.clock.iso()),
      mem: memory,
      regionIds: [account.region(regionId)],
    });
    if (snapshots.ownNamed(body.name)) {
      throw new Refusal(409, `Snapshot with name "${body.name}" already exists`);
    }
    const build = buildInfo && builds.plan(buildInfo.dockerfileContent, buildInfo.contextHashes);
    const snapshot = { record, build };
    const failure = account.fails("build") ? "Image not found" : build?.failure;
    snapshots.own.set(record.id, snapshot);
    kit.effect("image.build", record.id);
    snapshots.move(snapshot, ["pending", buildInfo ? "building" : "pulling"], () => {
      if (!failure) snapshots.setState(snapshot, "active");
      else snapshots.setState(snapshot, buildInfo ? "build_failed" : "error", failure);
    });
    return c.json(record);
  });

  route("GET /snapshots", "list", (c) => {
    const { page, limit, name, sourceSandboxId, sort, order } = checked(listSchema, c.req.query());
    const inOrder = (left: SnapshotRecord, right: SnapshotRecord): number =>
      Number(left.general) - Number(right.general) ||
      compareText(left[sort] ?? "", right[sort] ?? "") * (order === "asc" ? 1 : -1);
    const found = [...snapshots.own.values(), ...snapshots.general]
      .map(({ record }) => record)
      .filter((record) => record.name.toLowerCase().includes(name))
      .filter((record) => !sourceSandboxId || record.sourceSandboxId === sourceSandboxId)
      .sort(inOrder);
    const items = found.slice((page - 1) * limit, page * limit);
    return c.json({
      items,
      total: found.length,
      page,
      totalPages: Math.ceil(found.length / limit),
    });
  });

  route("GET /snapshots/:id", "read", (c) => c.json(snapshots.get(c.req.param("id")).record));

  route("DELETE /snapshots/:id", "snapshot.delete", (c) => {
    account.require("delete:snapshots");
    const snapshot = ownById(c.req.param("id"));
    const { id, state, sourceSandboxId } = snapshot.record;
    if (state !== "removing") {
      kit.effect(sourceSandboxId ? "snapshot.delete" : "image.delete", id);
      snapshots.remove(snapshot);
    }
    return c.body(null);
  });

  route("POST /snapshots/:id/activate", "other", (c) => {
    account.require("write:snapshots");
    const snapshot = ownById(c.req.param("id"));
    const { record, deactivatedAt = 0 } = snapshot;
    if (record.state !== "inactive") throw new Refusal(400, `Snapshot is ${record.state}`);
    if (kit.clock.now() - deactivatedAt < REACTIVATION_MS) {
      throw new Refusal(400, "Snapshot deactivation is still in progress");
    }
    kit.effect("other", record.id);
    snapshots.move(snapshot, ["pending"], () => snapshots.setState(snapshot, "active"));
    return c.json(record);
  });
}
