import type * as z from "zod";
import {
  type AdapterDefinition,
  type AdapterSession,
  bindAdapter,
  type BoundAdapter,
  type Call,
  defineAdapter,
  refused,
} from "../../adapter.js";
import { Api } from "./api.js";
import { declaration } from "./declaration.js";
import { sandboxPort } from "./sandboxes.js";
import {
  type BoxdConfig,
  type BoxdCredentials,
  configSchema,
  credentialsSchema,
  resolveSettings,
  type Settings,
} from "./settings.js";
import { snapshotPort } from "./snapshots.js";
import { volumePort } from "./volumes.js";
import { clusterSchema, orgsSchema } from "./wire.js";

async function openSession(api: Api, settings: Settings, call: Call): Promise<AdapterSession> {
  if ((await api.signIn(call)).userId === "")
    throw refused("UNSUPPORTED", "This boxd key belongs to no user. Use a member's API key.");
  const [orgs, { zone }] = await Promise.all([
    api.read("list orgs", orgsSchema, call, (sdk) => sdk.orgs.list()),
    api.read("read the cluster's settings", clusterSchema, call, (sdk) => sdk.account.config()),
  ]);
  // Disk calls take no org, so only the default one can hold everything that a client makes.
  const org = orgs.find(({ isDefault }) => isDefault);
  if (!org || ![org.id, org.slug].includes(settings.org)) {
    const fix = org ? `Set org to "${org.slug || org.id}", or use` : "Use";
    throw refused(
      "FORBIDDEN",
      `"${settings.org}" is not this key's default org. ${fix} a key of that org.`,
    );
  }

  const connection = { api, settings, org: org.id };
  const { network, image, lifetimeSeconds, lease, previewAccess } = settings;
  return {
    scope: { org: org.id, zone },
    defaults: { network, image, lifetimeSeconds, lease },
    declares: previewAccess === "protected" ? { previews: [] } : {},
    sandboxes: sandboxPort(connection),
    snapshots: snapshotPort(connection),
    volumes: volumePort(connection),
    close: () => api.close(),
  };
}

/** Sandboxes on boxd microVMs. Needs the package `@boxd-sh/sdk`, which is loaded at connect. */
export const boxdAdapter: AdapterDefinition<
  z.ZodType<BoxdCredentials, BoxdCredentials>,
  z.ZodType<BoxdConfig, BoxdConfig>
> = defineAdapter({
  name: "boxd",
  apiGeneration: "v1",
  declares: declaration,
  credentials: credentialsSchema,
  config: configSchema,
  async connect({ credentials, config }, call) {
    const settings = resolveSettings(config);
    const api = await Api.load(credentials.apiKey, settings.endpoint);
    try {
      return await openSession(api, settings, call);
    } catch (error) {
      api.close();
      throw error;
    }
  },
});

/** What `boxd()` takes. */
export interface BoxdOptions extends BoxdCredentials, BoxdConfig {}

/** The adapter with its key and settings, for `Beachside.connect`. Does no IO. */
export function boxd({ apiKey, ...config }: BoxdOptions): BoundAdapter {
  return bindAdapter(boxdAdapter, { apiKey }, config);
}
