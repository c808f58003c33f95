import { type Call, type Preview, refused, unconfirmed } from "../../adapter.js";
import type { Connection } from "./connection.js";
import { isRefusal, nullIfMissing } from "./errors.js";
import { type Route, routesSchema } from "./wire.js";

/** The default route cannot be removed, and left alone it follows whatever listens. */
const UNUSED_PORT = 1;

/** The default route has no name, and is left out. */
async function namedRoutes({ api }: Connection, id: string, call: Call): Promise<Route[]> {
  const routes = await api.read(`list the routes of ${id}`, routesSchema, call, ({ machines }) =>
    machines.proxies.list(id),
  );
  return routes.filter(({ name }) => name !== "");
}

/** Leaves the default route leading nowhere. */
export function pinDefaultRoute({ api }: Connection, id: string, call: Call): Promise<void> {
  return api.send(`pin the default route of ${id}`, call, ({ machines }) =>
    machines.proxies.setPort(id, UNUSED_PORT),
  );
}

/** Removes the routes that a restored machine may have inherited from its source. */
export async function removeRoutes(connection: Connection, id: string, call: Call): Promise<void> {
  const { api } = connection;
  const inherited = await namedRoutes(connection, id, call);
  const remove = ({ name }: Route): Promise<void | null> =>
    api
      .send(`remove a route of ${id}`, call, ({ machines }) => machines.proxies.delete(id, name))
      .catch(nullIfMissing);
  await Promise.all(inherited.map(remove));
}

/** Routes a port for anyone. Asking again gives the same route. */
export async function openPort(
  connection: Connection,
  id: string,
  port: number,
  call: Call,
): Promise<Preview> {
  const { api, settings } = connection;
  if (settings.previewPorts?.includes(port) === false)
    throw refused("UNSUPPORTED", `Port ${port} is not in this connection's preview.ports. Add it.`);
  await api
    .send(`route port ${port} of ${id}`, call, ({ machines }) =>
      machines.proxies.create(id, `p${port}`, port),
    )
    .catch((error: unknown) => {
      if (!isRefusal(error, "CONFLICT")) throw error;
    });
  const route = (await namedRoutes(connection, id, call)).find((one) => one.port === port);
  if (!route) throw unconfirmed(`boxd lists no route to port ${port} of sandbox ${id}.`);
  return { access: "public", url: `${settings.endpoint.protocol}//${route.domain}` };
}
