import { randomBytes } from "node:crypto";
import { boxd, type BoxdOptions } from "../../boxd.js";
import { parse } from "../../contract/parse.js";
import { existing, Kit } from "../kit/kit.js";
import type { Simulator } from "../kit/types.js";
import { DEFAULT_IMAGE, DEFAULT_ORG, serveAccount } from "./account.js";
import { serveCreation } from "./creation.js";
import { Disks } from "./disks.js";
import { serveExec } from "./exec.js";
import { serveFiles } from "./files.js";
import { Fleet } from "./fleet.js";
import { Keys } from "./keys.js";
import { serveLifecycle } from "./lifecycle.js";
import { type BoxdSimulatorOptions, optionsSchema } from "./options.js";
import { loadProtocol } from "./protocol.js";
import { serveRoutes } from "./routes.js";
import { RpcServer } from "./server.js";
import { Snapshots } from "./snapshots.js";
import type { Vm } from "./vm.js";

async function addStranger(fleet: Fleet): Promise<string> {
  const vm = fleet.add({
    name: `stranger-${randomBytes(4).toString("hex")}`,
    org: DEFAULT_ORG,
    image: DEFAULT_IMAGE,
    os: "linux",
    vcpu: 1,
    isolated: false,
    mounts: [],
  });
  Object.assign(vm.idle, { suspend: 0, hibernate: 0 });
  await vm.run();
  return vm.id;
}

/**
 * Starts a gRPC server on loopback that behaves as boxd does, with real guests. The key's default
 * org is `my-org`. Needs the package `@boxd-sh/sdk`, whose service definition it serves.
 */
export async function startBoxdSimulator(
  options: BoxdSimulatorOptions = {},
): Promise<Simulator<BoxdOptions>> {
  const switches = parse(optionsSchema, options, "simulator options");
  const protocol = await loadProtocol();
  const kit = await Kit.start(switches);
  const keys = new Keys(switches.keyExchange);
  const rpc = new RpcServer(kit, protocol, keys);
  const fleet = new Fleet(kit, switches);
  const cloud = { rpc, kit, fleet, switches };
  const disks = new Disks(cloud);
  const snapshots = new Snapshots(cloud);

  serveAccount(rpc, switches);
  serveCreation(cloud, disks, snapshots);
  serveLifecycle(cloud);
  serveRoutes(cloud);
  serveExec(cloud);
  serveFiles(cloud);
  disks.serve();
  snapshots.serve();

  const url = await rpc.listen();
  const { apiKey } = keys;
  const vm = (id: string): Vm => existing(fleet.live.get(id), id);
  return kit.simulator<BoxdOptions>({
    url,
    apiKey,
    adapter: (config) =>
      boxd({ apiKey, org: DEFAULT_ORG.slug, network: "internet", endpoint: url, ...config }),
    resources: () => ({
      sandboxes: Array.from(fleet.live.values(), (one) => one.summary()),
      snapshots: snapshots.summaries(),
      volumes: disks.summaries(),
      images: [],
    }),
    outside: {
      stop: async (id) => vm(id).halt("stopped"),
      fail: async (id) => vm(id).halt("failed"),
      remove: async (id) => vm(id).remove(),
      create: () => addStranger(fleet),
    },
    close: () => rpc.close(),
  });
}
