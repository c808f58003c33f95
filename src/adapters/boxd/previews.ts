import type { Call } from "../../contract/call.js";
import { UnsupportedFeatureError } from "../../contract/errors.js";
import type { Preview } from "../../contract/values.js";
import type { Connection } from "./connection.js";
import { routesSchema } from "./wire.js";

export function routeName(port: number): string {
  return `p${port}`;
}

/** Looks up a route that the create made. */
export async function findPreview(
  { api, settings }: Connection,
  id: string,
  port: number,
  call: Call,
): Promise<Preview> {
  const routes = await api.read(`list the routes of ${id}`, routesSchema, call, ({ machines }) =>
    machines.proxies.list(id),
  );
  // The default route has no name, and its port can move by itself.
  const route = routes.find((one) => one.name !== null && one.port === port);
  if (route) return { access: "public", url: `${settings.endpoint.protocol}//${route.domain}` };
  throw new UnsupportedFeatureError(
    `Sandbox ${id} has no route to port ${port}. Add the port to preview.ports before creating the sandbox.`,
  );
}
