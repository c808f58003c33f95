import type { Socket } from "node:net";
import {
  type AdapterDefinition,
  bindAdapter,
  type BoundAdapter,
  DEFAULT_LEASE,
  defineAdapter,
  openHttp,
  refused,
} from "../../adapter.js";
import { API_ENDPOINT } from "./addresses.js";
import { Api } from "./api.js";
import { declaration, whenEphemeral } from "./declaration.js";
import { sandboxPort } from "./sandboxes.js";
import { configSchema, credentialsSchema, type E2bOptions } from "./settings.js";
import { snapshotPort } from "./snapshots.js";
import { teamOf } from "./team.js";
import { volumePort } from "./volumes.js";

/** E2B's proxies close an unused connection after 610 seconds. */
const IDLE_SECONDS = 50;

/** Sandboxes on E2B, through its platform API and envd. See {@link e2b} for the short form. */
export const e2bAdapter: AdapterDefinition<typeof credentialsSchema, typeof configSchema> =
  defineAdapter({
    name: "e2b",
    apiGeneration: "v2",
    declares: declaration,
    credentials: credentialsSchema,
    config: configSchema,

    async connect({ credentials, config }, call) {
      const { network, image, lifecycle, endpoint = API_ENDPOINT } = config;
      if (image.kind === "oci")
        throw refused("UNSUPPORTED", "E2B boots only templates. Set image to a template's name.");
      const http = await openHttp({ idleSeconds: IDLE_SECONDS });
      const api = new Api(http, endpoint, credentials.apiKey);
      const sockets = new Set<Socket>();
      const team = await teamOf(api, config.team, call).catch(async (error: unknown) => {
        await http.close();
        throw error;
      });
      return {
        scope: { team },
        defaults: {
          network,
          image,
          lifetimeSeconds: lifecycle.lifetimeSeconds ?? DEFAULT_LEASE.idleSeconds,
          lease: lifecycle.lifetimeSeconds === undefined ? DEFAULT_LEASE : undefined,
        },
        declares: config.ephemeral ? whenEphemeral : {},
        sandboxes: sandboxPort({ api, config, http, sockets }),
        snapshots: snapshotPort(api),
        volumes: volumePort(api),
        close() {
          for (const socket of sockets) socket.destroy();
          return http.close();
        },
      };
    },
  });

/**
 * The setup for `Beachside.connect`, which checks it. Does no IO.
 *
 * @example
 * const client = await Beachside.connect(e2b({ apiKey }));
 */
export function e2b(options: E2bOptions): BoundAdapter {
  // Spread, so that a missing argument is reported by `connect` like any other mistake.
  const { apiKey, ...config } = { ...options };
  return bindAdapter(e2bAdapter, { apiKey }, config);
}
