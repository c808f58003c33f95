import {
  type AdapterDefinition,
  bindAdapter,
  type BoundAdapter,
  DEFAULT_LEASE,
  defineAdapter,
} from "../../adapter.js";
import { Engine } from "./api.js";
import { declaration } from "./declaration.js";
import { imagePort } from "./images.js";
import { sweep } from "./records.js";
import { sandboxPort } from "./sandboxes.js";
import { configSchema, credentialsSchema, type DockerOptions } from "./settings.js";
import { snapshotPort } from "./snapshots.js";
import { findSocket } from "./socket.js";
import { volumePort } from "./volumes.js";

/** Containers on a Docker or Podman engine. See {@link docker} for the short form. */
export const dockerAdapter: AdapterDefinition<typeof credentialsSchema, typeof configSchema> =
  defineAdapter({
    name: "docker",
    apiGeneration: "v1",
    declares: declaration,
    credentials: credentialsSchema,
    config: configSchema,

    async connect({ config }, call) {
      const { image, network, lifecycle } = config;
      const { lifetimeSeconds, keepSeconds } = lifecycle;
      const engine = await Engine.connect(findSocket(config.socket), call);
      const closing = new AbortController();
      // A failure is left for the next client.
      sweep(engine, { ...call, signal: closing.signal }).catch(() => {});
      return {
        scope: { socket: engine.socket },
        defaults: {
          network,
          image,
          lifetimeSeconds: lifetimeSeconds ?? DEFAULT_LEASE.idleSeconds,
          lease: lifetimeSeconds ? undefined : { ...DEFAULT_LEASE, keepSeconds },
        },
        sandboxes: sandboxPort(engine, config),
        snapshots: snapshotPort(engine),
        images: imagePort(engine),
        volumes: volumePort(engine),
        close() {
          closing.abort();
          return engine.close();
        },
      };
    },
  });

/**
 * The setup for `Beachside.connect`, which checks it. Does no IO.
 *
 * @example
 * const client = await Beachside.connect(docker({ image: "python:3.12-slim" }));
 */
export function docker(options?: DockerOptions): BoundAdapter {
  return bindAdapter(dockerAdapter, {}, options);
}
