import {
  type AdapterDefinition,
  bindAdapter,
  type BoundAdapter,
  defineAdapter,
  openHttp,
  refused,
} from "../../adapter.js";
import { verifyAccount } from "./account.js";
import { Api } from "./api.js";
import { Catalog } from "./catalog.js";
import { declaration, narrowedBy } from "./declaration.js";
import { Events } from "./events.js";
import { imagePort } from "./images.js";
import { sandboxPort } from "./sandboxes.js";
import { configSchema, credentialsSchema, type DaytonaOptions, lifeOf } from "./settings.js";
import { snapshotPort } from "./snapshots.js";
import { volumePort } from "./volumes.js";

/** Daytona closes an unused connection after 70 seconds. */
const IDLE_SECONDS = 50;

/** Sandboxes on Daytona, through its REST API. See {@link daytona} for the short form. */
export const daytonaAdapter: AdapterDefinition<typeof credentialsSchema, typeof configSchema> =
  defineAdapter({
    name: "daytona",
    apiGeneration: "v0",
    declares: declaration,
    credentials: credentialsSchema,
    config: configSchema,

    async connect({ credentials, config }, call) {
      const { endpoint, network, image, preview } = config;
      if (preview.access === "public") {
        throw refused(
          "UNSUPPORTED",
          'Daytona would publish every port of the sandbox, not one. Use preview.access "protected".',
        );
      }
      const http = await openHttp({ idleSeconds: IDLE_SECONDS });
      const api = new Api(http, endpoint, credentials.apiKey);
      const events = new Events(api, credentials.apiKey);
      const catalog = new Catalog(api);
      const [account] = await Promise.all([
        verifyAccount({ api, events, config }, call),
        // Saves the first create a round trip. If it fails, that create asks again and reports why.
        image?.kind === "prepared" && catalog.recall(image.value, call).catch(() => null),
      ]).catch(async (error: unknown) => {
        await http.close();
        throw error;
      });
      return {
        scope: { organization: account.organization, region: account.region.id, network },
        defaults: { network, image, ...lifeOf(config) },
        declares: narrowedBy(config),
        sandboxes: sandboxPort(account, catalog),
        snapshots: snapshotPort(account, catalog),
        volumes: volumePort(api),
        images: imagePort(account, catalog),
        close() {
          events.close();
          return http.close();
        },
      };
    },
  });

/**
 * The setup for `Beachside.connect`, which checks it. Does no IO.
 *
 * @example
 * const client = await Beachside.connect(daytona({ apiKey, target: "us", image: "daytona-small" }));
 */
export function daytona(options: DaytonaOptions): BoundAdapter {
  // Spread, so that a missing argument is reported by `connect` like any other mistake.
  const { apiKey, ...config } = { ...options };
  return bindAdapter(daytonaAdapter, { apiKey }, config);
}
