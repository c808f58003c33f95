import * as z from "zod";
import { Refusal } from "../../kit/http.js";
import { bodyOf } from "../requests.js";
import { hex, type Sandbox } from "../sandbox.js";
import { missing, type Snapshot, type Team } from "../team.js";
import { start } from "./create.js";
import { running } from "./lifecycle.js";
import { page, type TeamRoute } from "./route.js";
import { started } from "./views.js";

const captureSchema = z.object({
  name: z
    .string()
    .toLowerCase()
    .regex(/^[\w-]+$/)
    .optional(),
});
const forkSchema = z.object({
  count: z.int().min(1).max(100).default(1),
  timeout: z.int().positive().default(15),
});

function view({ snapshotID, alias }: Snapshot): object {
  return { snapshotID, names: alias ? [snapshotID] : [] };
}

/** Memory is not simulated: a copy has its source's disk, and none of its processes. */
async function saveDisk(
  { cloud }: Team,
  source: Sandbox,
  onSaved?: (disk: string) => void,
): Promise<string> {
  const disk = cloud.kit.guests.newPath();
  await source.change("snapshotting", async () => {
    await source.capture(disk);
    onSaved?.(disk);
  });
  if (source.phase === "killing" || source.phase === "gone") throw missing(source.id);
  return disk;
}

export function snapshotRoutes(route: TeamRoute): void {
  route("POST /sandboxes/:id/snapshots", "capture", async (c, team) => {
    const { name: alias } = await bodyOf(c, captureSchema);
    const source = running(c, team);
    // A name that is used again keeps its id, which then means other contents.
    const id = (alias && team.snapshot(alias)?.id) ?? hex(20);
    const snapshotID = `${alias ? `${team.slug}/${alias}` : id}:default`;
    const snapshot = { id, alias, snapshotID, sourceId: source.id, envVars: source.envVars };
    await saveDisk(team, source, (disk) => {
      team.snapshots.set(id, { ...snapshot, disk });
      team.cloud.kit.effect("capture", snapshotID);
    });
    return c.json(view(snapshot), 201);
  });

  route("GET /snapshots", "list", (c, team) => {
    const { name, sandboxID } = c.req.query();
    const all = name ? [team.snapshot(name) ?? []].flat() : [...team.snapshots.values()];
    const matches = all.filter(({ sourceId }) => !sandboxID || sourceId === sandboxID);
    return page(
      c,
      matches.map((snapshot) => [snapshot.id, view(snapshot)]),
    );
  });

  route("DELETE /templates/:id", "snapshot.delete", async (c, team) => {
    const snapshot = team.snapshot(c.req.param("id") ?? "");
    if (!snapshot) throw new Refusal(404, "Template not found");
    if ([...team.sandboxes.values()].some(({ blueprint }) => blueprint.template.id === snapshot.id))
      throw new Refusal(400, "cannot delete template: there are sandboxes using it");
    team.snapshots.delete(snapshot.id);
    team.cloud.kit.effect("snapshot.delete", snapshot.snapshotID);
    if (snapshot.disk) await team.cloud.kit.guests.removePath(snapshot.disk);
    return c.body(null, 204);
  });

  // Forks have their source's metadata, and cannot be given their own.
  route("POST /sandboxes/:id/fork", "create", async (c, team) => {
    const { count, timeout } = await bodyOf(c, forkSchema);
    const source = running(c, team);
    const { blueprint, envVars, egress } = source;
    const template = { ...blueprint.template, disk: await saveDisk(team, source) };
    const forks = Array.from({ length: count }, () =>
      start(team, { ...blueprint, template, envVars, egress }, timeout).then(
        (sandbox) => ({ sandbox: started(sandbox) }),
        ({ status, message }: Refusal) => ({ error: { code: status, message } }),
      ),
    );
    return c.json(await Promise.all(forks), 201);
  });
}
