import { Previews } from "../kit/previews.js";
import { ZONE } from "./account.js";
import type { Cloud } from "./cloud.js";
import { Status } from "./protocol.js";
import type { Vm } from "./vm.js";

/** Where the default route points until boxd detects a server. */
const DEFAULT_PORT = 8000;

export function checkRoute<Route extends { name: string }>(route: Route): Route {
  if (/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(route.name)) return route;
  throw new Status("INVALID_ARGUMENT", `proxy name ${route.name} is not a DNS label`);
}

export function serveRoutes({ rpc, kit, fleet }: Cloud): void {
  const previews = new Previews(kit.connections);

  /** Stands in for `<route>.<machine>.<zone>`. A visit wakes the machine. */
  async function domainOf(vm: Vm, port: number, origin: string): Promise<string> {
    const connect = async (): ReturnType<Vm["guest"]["connect"]> =>
      (await vm.reach()).connect(port);
    return new URL(await previews.open(`${vm.id}:${port}`, origin, { admit: () => true, connect }))
      .host;
  }

  rpc.unary("listProxies", "preview", async ({ vm: id }, { origin }) => {
    const vm = fleet.get(id);
    const owner = { vmId: vm.id, vmName: vm.spec.name };
    const named = Array.from(vm.routes, async ([name, port]) => ({
      ...owner,
      name,
      port,
      effectivePort: port,
      portMode: "locked",
      domain: await domainOf(vm, port, origin),
    }));
    const automatic = {
      ...owner,
      isDefault: true,
      effectivePort: DEFAULT_PORT,
      portMode: "auto",
      domain: `${vm.spec.name}.${ZONE}`,
    };
    return { proxies: [automatic, ...(await Promise.all(named))] };
  });

  rpc.unary("createProxy", "other", (request) => {
    const { name, port } = checkRoute(request);
    const vm = fleet.get(request.vm);
    if (vm.routes.has(name)) throw new Status("ALREADY_EXISTS", `proxy ${name} exists`);
    vm.routes.set(name, port);
    return { name, port, vmName: vm.spec.name };
  });

  rpc.unary("setBotProtection", "other", ({ vmId, mode }) => {
    if (!["on", "sleep_only", "off"].includes(mode))
      throw new Status("INVALID_ARGUMENT", `unknown mode ${mode}`);
    fleet.get(vmId).botProtection = mode;
    return {};
  });
}
