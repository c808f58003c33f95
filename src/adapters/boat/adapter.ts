import {
  type AdapterDefinition,
  bindAdapter,
  type BoundAdapter,
  DEFAULT_LEASE,
  defineAdapter,
  openHttp,
  Preserve,
  refused,
} from "../../adapter.js";
import { BoatApi } from "./api.js";
import { sizeFor } from "./create-body.js";
import { declaration, withoutRetention } from "./declaration.js";
import { sandboxPort } from "./sandboxes.js";
import { type BoatOptions, type Config, configSchema, credentialsSchema } from "./settings.js";
import { snapshotPort } from "./snapshots.js";

/** Settings that are well formed, but ask for what Boat cannot give. */
function checkConfig({ network, image, snapshots, lifecycle, resources }: Config): void {
  const unsupported = (message: string): Error => refused("UNSUPPORTED", message);
  if (network !== "internet")
    throw unsupported('Boat cannot restrict a sandbox\'s traffic. Set network to "internet".');
  if (image.kind === "oci")
    throw unsupported("Boat cannot boot OCI images. Set image to the name of a saved snapshot.");
  if ([snapshots, lifecycle.suspension].some(({ preserve }) => preserve !== Preserve.FILESYSTEM))
    throw unsupported("Boat keeps only the disk. Set preserve to Preserve.FILESYSTEM, or omit it.");
  sizeFor(resources);
}

/** Sandboxes on Boat, over its Public API v1. Pass it as `adapter` to `Beachside.connect`. */
export const boatAdapter: AdapterDefinition<typeof credentialsSchema, typeof configSchema> =
  defineAdapter({
    name: "boat",
    apiGeneration: "v1",
    declares: declaration,
    credentials: credentialsSchema,
    config: configSchema,

    async connect({ credentials, config }, call) {
      checkConfig(config);
      const http = await openHttp();
      try {
        const api = new BoatApi(http, config.endpoint, credentials.apiKey);
        const { id: account, zeroDataRetention } = await api.me(call);
        if (!account) {
          throw refused(
            "UNAVAILABLE",
            "Boat named no account for this key, so its sandboxes cannot be told from other members'. Use a personal API key.",
          );
        }
        const { network, image, lifecycle } = config;
        const { idleSeconds } = DEFAULT_LEASE;
        const lease = zeroDataRetention ? { idleSeconds, keepSeconds: idleSeconds } : DEFAULT_LEASE;
        return {
          scope: { account },
          defaults: {
            network,
            image,
            lifetimeSeconds: lifecycle.lifetimeSeconds ?? idleSeconds,
            lease: lifecycle.lifetimeSeconds === undefined ? lease : undefined,
          },
          declares: {
            previews: [config.preview.access],
            ...(zeroDataRetention && withoutRetention),
          },
          sandboxes: sandboxPort(api, config, account),
          snapshots: snapshotPort(api),
          close: () => http.close(),
        };
      } catch (error) {
        await http.close();
        throw error;
      }
    },
  });

/** The key and settings in one object, ready for `Beachside.connect`. Does no IO. */
export function boat({ apiKey, ...config }: BoatOptions): BoundAdapter {
  return bindAdapter(boatAdapter, { apiKey }, config);
}
