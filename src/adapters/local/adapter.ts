import {
  type AdapterDefinition,
  bindAdapter,
  type BoundAdapter,
  defineAdapter,
} from "../../contract/adapter.js";
import { refused } from "../../contract/results.js";
import { DEFAULT_LEASE } from "../../contract/settings.js";
import { checkIsolation } from "../../host/index.js";
import { declaration, narrowedBy } from "./declaration.js";
import { Previews } from "./previews.js";
import { sandboxPort } from "./sandboxes.js";
import { configSchema, credentialsSchema, type LocalOptions } from "./settings.js";
import { snapshotPort } from "./snapshots.js";
import { Store } from "./store.js";
import { volumePort } from "./volumes.js";

/** Sandboxes on your own computer, with no account. See {@link local} for the short form. */
export const localAdapter: AdapterDefinition<typeof credentialsSchema, typeof configSchema> =
  defineAdapter({
    name: "local",
    apiGeneration: "v1",
    declares: declaration,
    credentials: credentialsSchema,
    config: configSchema,

    async connect({ config }) {
      const { isolation, network, lifecycle } = config;
      if (isolation === "none" && network === "blocked") {
        throw refused(
          "UNSUPPORTED",
          'isolation "none" cannot block the network. Use isolation "bubblewrap", or leave network out.',
        );
      }
      await checkIsolation(isolation, network);
      const store = await Store.open(config);
      const previews = new Previews(isolation);
      const { lifetimeSeconds, keepSeconds } = lifecycle;
      const lease = { ...DEFAULT_LEASE, keepSeconds };
      return {
        scope: { root: store.root, isolation },
        defaults: lifetimeSeconds
          ? { network, lifetimeSeconds }
          : { network, lifetimeSeconds: DEFAULT_LEASE.idleSeconds, lease },
        declares: narrowedBy(config),
        sandboxes: sandboxPort(store, previews, config),
        snapshots: snapshotPort(store),
        ...(isolation === "bubblewrap" && { volumes: volumePort(store) }),
        close: () => previews.close(),
      };
    },
  });

/**
 * The setup for `Beachside.connect`, which checks it. Does no IO.
 *
 * @example
 * const client = await Beachside.connect(local({ network: "internet" }));
 */
export function local(options?: LocalOptions): BoundAdapter {
  return bindAdapter(localAdapter, {}, options);
}
