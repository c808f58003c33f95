import * as z from "zod";
import { boat, type BoatOptions } from "../../boat.js";
import { parse } from "../../contract/parse.js";
import { HttpServer } from "../kit/http.js";
import { existing, Kit } from "../kit/kit.js";
import { simulatorOptionsSchema } from "../kit/options.js";
import type { Simulator, SimulatorOptions } from "../kit/types.js";
import { Account } from "./account.js";
import { commandRoutes } from "./commands.js";
import { blueprintFor, createRoute } from "./create.js";
import { deletionRoutes } from "./deletions.js";
import { BoatRefusal, errorReply, hex, success } from "./envelopes.js";
import { fileRoutes } from "./files.js";
import { lifecycleRoutes } from "./lifecycle.js";
import { portRoute } from "./ports.js";
import type { Blueprint, Sandbox } from "./sandbox.js";
import { snapshotRoutes } from "./snapshots.js";
import { type BoatSwitches, switchesShape } from "./switches.js";

/** The shared options, and Boat's own switches. */
export interface BoatSimulatorOptions extends SimulatorOptions, BoatSwitches {}

/** A running simulator of Boat. */
export interface BoatSimulator extends Simulator<BoatOptions> {
  /** Changes switches while it runs. The others stay as they are. */
  configure(switches: BoatSwitches): void;
  /** Makes a running sandbox that belongs to another member of the organization. Gives its id. */
  createForColleague(visibility: "shared" | "private"): string;
}

const PREFIX = "/api/v1";

function serve(account: Account, apiKey: string): Promise<string> {
  const http = new HttpServer(account.kit);
  const route = http.service({
    prefix: PREFIX,
    guard(c) {
      if (c.req.header("authorization") !== `Bearer ${apiKey}`)
        throw new BoatRefusal(401, "unauthorized", "The API key is missing or wrong.");
    },
    refuse: (refusal) => errorReply(refusal, account.switches.codePrefix),
  });
  const signed = http.service({
    prefix: "/machine",
    refuse: ({ status, code = "failed", message }) =>
      Response.json({ error: code, message }, { status }),
  });

  route("GET /me", "other", () => {
    const { accountId, zeroDataRetention } = account.switches;
    const user = { id: accountId ?? undefined, login: "simulated", accountStatus: "active" };
    return success("user.info", { user: { ...user, zeroDataRetention } });
  });
  createRoute(route, account);
  lifecycleRoutes(route, account);
  deletionRoutes(route, account);
  commandRoutes(route, account);
  fileRoutes(route, signed, account);
  portRoute(route, account);
  snapshotRoutes(route, account);
  return http.listen();
}

/** Starts a loopback server that speaks Boat's Public API v1, quirks included. Its guests are real. */
export async function startBoatSimulator(
  options: BoatSimulatorOptions = {},
): Promise<BoatSimulator> {
  const schema = simulatorOptionsSchema.extend(switchesShape);
  const settings = parse(schema, options, "simulator options");
  const kit = await Kit.start(settings);
  const account = new Account(kit, z.object(switchesShape).parse(settings));
  const apiKey = `boat_${hex(32)}`;
  const url = (await serve(account, apiKey)) + PREFIX;

  const named = (id: string): Sandbox => existing(account.sandboxes.get(id), id);
  const addRunning = (changes: Partial<Blueprint>): string => {
    const sandbox = account.add({ ...blueprintFor(account, {}), ...changes });
    sandbox.enter("idle");
    return sandbox.id;
  };

  return {
    ...kit.simulator<BoatOptions>({
      url,
      apiKey,
      adapter: (config) => boat({ apiKey, endpoint: url, network: "internet", ...config }),
      resources: () => account.resources(),
      outside: {
        stop: async (id) => named(id).halt("archived"),
        fail: async (id) => named(id).halt("error"),
        remove: async (id) => account.remove(named(id)),
        create: async () => addRunning({}),
      },
    }),
    configure(changes) {
      const merged = { ...account.switches, ...changes };
      account.switches = parse(z.strictObject(switchesShape), merged, "simulator switches");
    },
    createForColleague: (visibility) => addRunning({ foreign: true, visibility }),
  };
}
