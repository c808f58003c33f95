import { randomUUID } from "node:crypto";
import * as z from "zod";
import { type HttpContext, Refusal } from "../../kit/http.js";
import { bodyOf } from "../requests.js";
import { hex } from "../sandbox.js";
import type { Team, Volume } from "../team.js";
import type { TeamRoute } from "./route.js";

const volumeSchema = z.object({ name: z.string().regex(/^[\w-]+$/) });

const view = ({ volumeID, name }: Volume): object => ({ volumeID, name });
const withToken = (volume: Volume): object => ({ ...view(volume), token: hex(64) });

function named(c: HttpContext, team: Team): Volume {
  const volume = team.volumes.get(c.req.param("id") ?? "");
  if (volume) return volume;
  throw new Refusal(404, "Volume not found");
}

export function volumeRoutes(route: TeamRoute): void {
  route("POST /volumes", "volume.create", async (c, { cloud, volumes }) => {
    const { name } = await bodyOf(c, volumeSchema);
    if (!cloud.switches.volumes) throw new Refusal(403, "use of volumes is not enabled");
    if ([...volumes.values()].some((volume) => volume.name === name))
      throw new Refusal(400, `Volume with name '${name}' already exists`);
    const volume = { volumeID: randomUUID(), name, source: cloud.kit.guests.newPath() };
    volumes.set(volume.volumeID, volume);
    cloud.kit.effect("volume.create", volume.volumeID);
    return c.json(withToken(volume), 201);
  });

  route("GET /volumes", "list", (c, team) => c.json(Array.from(team.volumes.values(), view)));
  route("GET /volumes/:id", "read", (c, team) => c.json(withToken(named(c, team))));

  // Nothing checks for mounts.
  route("DELETE /volumes/:id", "volume.delete", async (c, team) => {
    const { volumeID, source } = named(c, team);
    team.volumes.delete(volumeID);
    team.cloud.kit.effect("volume.delete", volumeID);
    await team.cloud.kit.guests.removePath(source);
    return c.body(null, 204);
  });
}
