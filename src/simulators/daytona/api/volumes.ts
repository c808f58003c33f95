import * as z from "zod";
import { Refusal, type Route } from "../../kit/http.js";
import type { Cloud } from "../cloud.js";
import { bodyOf } from "../errors.js";

const volumeSchema = z.object({ name: z.string().min(1) });

export function volumeRoutes(route: Route, { kit, account, sandboxes, volumes }: Cloud): void {
  route("POST /volumes", "volume.create", async (c) => {
    account.require("write:volumes");
    const { record } = volumes.create((await bodyOf(c, volumeSchema)).name);
    kit.effect("volume.create", record.id);
    return c.json(record);
  });

  route("GET /volumes", "list", (c) => {
    account.require("read:volumes");
    const found = c.req.query("includeDeleted") === "true" ? volumes.all.values() : volumes.live();
    return c.json(Array.from(found, ({ record }) => record));
  });

  route("GET /volumes/by-name/:name", "read", (c) => {
    account.require("read:volumes");
    return c.json(volumes.named(c.req.param("name")).record);
  });

  route("GET /volumes/:id", "read", (c) => {
    account.require("read:volumes");
    return c.json(volumes.get(c.req.param("id")).record);
  });

  route("DELETE /volumes/:id", "volume.delete", (c) => {
    account.require("delete:volumes");
    const volume = volumes.get(c.req.param("id"));
    const { id, state } = volume.record;
    if (state !== "ready") throw new Refusal(400, `Volume is ${state}, and cannot be deleted`);
    for (const { record } of sandboxes.live.values()) {
      if (record.desiredState === "destroyed") continue;
      if (record.volumes.some(({ volumeId }) => volumeId === id)) {
        throw new Refusal(409, `Volume is in use by sandbox ${record.name}`);
      }
    }
    kit.effect("volume.delete", id);
    volumes.remove(volume);
    return c.body(null);
  });
}
