import { parse } from "../../contract/parse.js";
import { e2b, type E2bOptions } from "../../e2b.js";
import { HttpServer } from "../kit/http.js";
import { existing, Kit } from "../kit/kit.js";
import { simulatorOptionsSchema } from "../kit/options.js";
import type { Simulator } from "../kit/types.js";
import { blueprintOf, createRoutes } from "./api/create.js";
import { lifecycleRoutes } from "./api/lifecycle.js";
import { readRoutes } from "./api/reads.js";
import { teamRoutes } from "./api/route.js";
import { snapshotRoutes } from "./api/snapshots.js";
import { volumeRoutes } from "./api/volumes.js";
import { fileRoutes } from "./envd/files.js";
import { filesystemRoutes } from "./envd/filesystem.js";
import { processRoutes } from "./envd/processes.js";
import { envdRoutes, servePreview } from "./envd/proxy.js";
import { type E2bSimulatorOptions, type E2bSwitches, switchesSchema } from "./options.js";
import type { Sandbox } from "./sandbox.js";
import { type Cloud, Team } from "./team.js";

/** A running simulator of E2B. Its `url` serves the platform API, envd and previews. */
export interface E2bSimulator extends Simulator<E2bOptions> {
  /** The team of `apiKey`. */
  readonly teamId: string;
  /** Changes switches while it runs. The others stay as they are. */
  configure(switches: E2bSwitches): void;
  /** Another key of the same team, or the key of a new team that `resources()` does not show. */
  issueKey(team: "same" | "other"): string;
}

const STRANGERS_SECONDS = 3600;

function serve(cloud: Cloud): Promise<string> {
  const http = new HttpServer(cloud.kit, (...exchange) => servePreview(cloud, ...exchange));
  const api = teamRoutes(http, cloud);
  for (const add of [createRoutes, readRoutes, lifecycleRoutes, snapshotRoutes, volumeRoutes])
    add(api);
  const envd = envdRoutes(http, cloud);
  envd("GET /health", "other", (c) => c.body(null, 204));
  processRoutes(envd, cloud.kit);
  fileRoutes(envd);
  filesystemRoutes(envd);
  return http.listen();
}

/** Starts E2B's platform API and envd on loopback, quirks included. Its guests are real. */
export async function startE2bSimulator(options: E2bSimulatorOptions = {}): Promise<E2bSimulator> {
  const schema = simulatorOptionsSchema.extend(switchesSchema.shape);
  const settings = parse(schema, options, "simulator options");
  const kit = await Kit.start(settings);
  const switches = switchesSchema.strip().parse(settings);
  const cloud: Cloud = { kit, switches, teams: new Map(), sandboxes: new Map() };
  const team = new Team(cloud);
  const apiKey = team.issueKey();
  const url = await serve(cloud);
  const named = (id: string): Sandbox => existing(team.sandboxes.get(id), id);

  return {
    ...kit.simulator<E2bOptions>({
      url,
      apiKey,
      adapter: (config) => e2b({ apiKey, endpoint: url, ...config }),
      resources: () => team.resources(),
      outside: {
        stop: async (id) => named(id).pause("full"),
        // E2B has no failed state. A sandbox whose machine dies is gone, or back at its last save.
        fail: async (id) => named(id).lose(),
        remove: async (id) => named(id).remove(),
        async create() {
          const sandbox = team.add(blueprintOf(team, { templateID: "base" }));
          await sandbox.run(STRANGERS_SECONDS);
          return sandbox.id;
        },
      },
    }),
    teamId: team.id,
    configure(changes) {
      cloud.switches = parse(switchesSchema, { ...cloud.switches, ...changes }, "switches");
    },
    issueKey: (whose) => (whose === "same" ? team : new Team(cloud)).issueKey(),
  };
}
