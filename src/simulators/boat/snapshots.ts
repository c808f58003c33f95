// Saved snapshots. A name stands for its last good save.
import * as z from "zod";
import type { HttpContext, Route } from "../kit/http.js";
import type { Account, SavedSnapshot } from "./account.js";
import { Capture } from "./disk.js";
import { BoatRefusal, bodyOf, hex, notFound, queryOf, success } from "./envelopes.js";
import type { Sandbox } from "./sandbox.js";
import { snapshotView } from "./views.js";

const saveBody = z.object({
  sandboxId: z.string(),
  name: z
    .string()
    .regex(/^[a-z0-9][a-z0-9-]{0,62}$/)
    .refine((name) => !/^(latest|tree|pull|rm|save|current|self|new)$/.test(name), "reserved name"),
});
const listQuery = z.strictObject({
  name: z.string().optional(),
  namePrefix: z.string().default(""),
  org: z.string().optional(),
});

function checkIdle(snapshot: SavedSnapshot | undefined): void {
  if (snapshot?.status === "saving")
    throw new BoatRefusal(409, "save_in_progress", "That name is being saved.");
}

function checkSavable({ switches, snapshots }: Account, source: Sandbox, name: string): void {
  const { state, blueprint, dataExpiredAt } = source;
  if (switches.trial || switches.zeroDataRetention)
    throw new BoatRefusal(403, "forbidden", "This account cannot save snapshots.");
  if (!blueprint.snapshots)
    throw new BoatRefusal(409, "snapshots_disabled", "The sandbox has snapshots off.");
  if (dataExpiredAt) throw new BoatRefusal(409, "snapshot_data_expired", "The disk was purged.");
  if (state !== "idle" && state !== "archived")
    throw new BoatRefusal(409, "sandbox_not_ready", `The sandbox is ${state}.`);
  checkIdle(snapshots.get(name));
  if (!snapshots.has(name) && snapshots.size >= switches.snapshotLimit)
    throw new BoatRefusal(409, "named_snapshot_limit", "The plan's snapshots are all in use.");
}

function save({ kit, switches, snapshots }: Account, source: Sandbox, name: string): SavedSnapshot {
  const earlier = snapshots.get(name)?.frozen;
  const snapshot: SavedSnapshot = {
    name,
    status: "saving",
    sourceSandboxId: source.id,
    createdAt: kit.clock.iso(),
    ...(earlier && { frozen: earlier }),
  };
  snapshots.delete(name);
  snapshots.set(name, snapshot);
  const capture = new Capture(kit.guests, source.machine);
  const saved = capture.taken.then(
    () => !switches.savesFail,
    () => false,
  );
  kit.transitions.begin(async () => {
    if (await saved) {
      snapshot.frozen = { id: `snap_${hex(16)}`, capture, source: source.blueprint };
      snapshot.status = "ready";
      return earlier?.capture.discard();
    }
    Object.assign(snapshot, { status: "failed", error: "The disk could not be saved." });
    return capture.discard();
  });
  return snapshot;
}

export function snapshotRoutes(route: Route, account: Account): void {
  const { kit, snapshots } = account;
  const named = (c: HttpContext): SavedSnapshot => {
    const snapshot = snapshots.get(c.req.param("name") ?? "");
    if (!snapshot) throw notFound("Snapshot");
    return snapshot;
  };

  route("POST /saved-snapshots", "capture", async (c) => {
    const { sandboxId, name } = await bodyOf(c, saveBody, { name: "invalid_name" });
    const source = account.find(sandboxId);
    checkSavable(account, source, name);
    const snapshot = snapshotView(account, save(account, source, name));
    kit.effect("capture", name);
    return success("snapshot.saved.saving", { status: "saving", snapshot }, 202);
  });

  route("GET /saved-snapshots", "list", (c) => {
    const query = queryOf(c, listQuery);
    const matches = [...snapshots.values()].filter(
      ({ name }) => name.startsWith(query.namePrefix) && name === (query.name ?? name),
    );
    return success("snapshot.saved.list", {
      snapshots: matches.reverse().map((snapshot) => snapshotView(account, snapshot)),
      allowance: { included: account.switches.snapshotLimit, used: snapshots.size },
    });
  });

  route("GET /saved-snapshots/:name", "read", (c) =>
    success("snapshot.saved.info", { snapshot: snapshotView(account, named(c)) }),
  );

  route("DELETE /saved-snapshots/:name", "snapshot.delete", (c) => {
    const snapshot = named(c);
    checkIdle(snapshot);
    snapshots.delete(snapshot.name);
    kit.clock.run(() => snapshot.frozen?.capture.discard());
    kit.effect("snapshot.delete", snapshot.name);
    return success("snapshot.saved.deleted", { name: snapshot.name, status: "deleted" });
  });
}
