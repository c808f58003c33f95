import type { Duplex } from "node:stream";
import { Previews } from "../kit/previews.js";
import type { Cloud } from "./cloud.js";
import { Status } from "./protocol.js";
import type { Vm } from "./vm.js";

/** Where the default route points until boxd detects a server. */
const DEFAULT_PORT = 8000;
/** The listeners that the default route follows unless it is pinned. */
const FOLLOWED_PORTS = [80, 443, 8080, 8000, 3000, 5000, 5173];

export function checkRoute<Route extends { name: string }>(route: Route): Route {
  if (/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(route.name)) return route;
  throw new Status("INVALID_ARGUMENT", `proxy name ${route.name} is not a DNS label`);
}

export function serveRoutes({ rpc, kit, fleet }: Cloud): void {
  const previews = new Previews(kit.connections);

  /** Stands in for `<route>.<machine>.<zone>`. A visit wakes a machine that fell asleep by itself. */
  async function domainOf(vm: Vm, route: string, origin: string): Promise<string> {
    const connect = async (): Promise<Duplex> => {
      const guest = await vm.reach({ wakes: vm.status !== "suspended" });
      const port = route === "" ? vm.pinnedPort : (vm.routes.get(route) ?? 0);
      for (const candidate of port === undefined ? FOLLOWED_PORTS : [port]) {
        const socket = await guest.connect(candidate).catch(() => undefined);
        if (socket) return socket;
      }
      throw new Error("Nothing listens there.");
    };
    const target = { admit: () => true, connect };
    return new URL(await previews.open(`${vm.id}:${route}`, origin, target)).host;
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
      domain: await domainOf(vm, name, origin),
    }));
    const automatic = {
      ...owner,
      isDefault: true,
      effectivePort: vm.pinnedPort ?? DEFAULT_PORT,
      portMode: vm.pinnedPort === undefined ? "auto" : "locked",
      domain: await domainOf(vm, "", origin),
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

  rpc.unary("deleteProxy", "other", ({ vm, name }) => {
    if (!fleet.get(vm).routes.delete(name))
      throw new Status("NOT_FOUND", `proxy ${name} not found`);
    return {};
  });

  rpc.unary("setProxyPort", "other", ({ vm: id, name, port }) => {
    const vm = fleet.get(id);
    if (name === "") vm.pinnedPort = port === "auto" ? undefined : Number(port);
    else if (vm.routes.has(name)) vm.routes.set(name, Number(port));
    else throw new Status("NOT_FOUND", `proxy ${name} not found`);
    return {};
  });

  rpc.unary("setBotProtection", "other", ({ vmId, mode }) => {
    if (!["on", "sleep_only", "off"].includes(mode))
      throw new Status("INVALID_ARGUMENT", `unknown mode ${mode}`);
    fleet.get(vmId).botProtection = mode;
    return {};
  });
}
