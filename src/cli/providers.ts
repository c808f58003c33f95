// From flags and environment variables to a connected client.
import type { BeachsideClient, BoundAdapter } from "../index.js";
import { invalid } from "./failure.js";

export const PROVIDER_NAMES = ["local", "docker", "daytona", "boat", "boxd", "e2b"] as const;
export type ProviderName = (typeof PROVIDER_NAMES)[number];

export interface ConnectionFlags {
  readonly provider?: ProviderName | undefined;
  readonly network?: string | undefined;
  readonly isolation?: "bubblewrap" | "none" | undefined;
  readonly endpoint?: string | undefined;
  readonly image?: string | undefined;
}

interface Provider {
  /** The variables it cannot do without, and what each holds. */
  readonly needs: Readonly<Record<string, string>>;
  /** The flags that mean nothing to it. */
  readonly refuses: readonly (keyof ConnectionFlags)[];
  /** Does no IO. The adapter checks the values when the client connects. */
  setup(flags: ConnectionFlags): Promise<BoundAdapter>;
}

/** CI systems give a secret that is not set as an empty string. */
const setting = (name: string): string => process.env[name]?.trim() ?? "";

/** Says once why a first create takes long. */
function announcer(): (progress: { image: string }) => void {
  let hasSpoken = false;
  return ({ image }) => {
    if (!hasSpoken && process.stderr.isTTY) process.stderr.write(`\r\x1b[KPulling ${image}\n`);
    hasSpoken = true;
  };
}

export const PROVIDERS: Readonly<Record<ProviderName, Provider>> = {
  local: {
    needs: {},
    refuses: ["endpoint", "image"],
    setup: async ({ network, isolation }) =>
      (await import("../local.js")).local({ network: network as never, isolation }),
  },
  docker: {
    needs: {},
    refuses: ["isolation", "endpoint"],
    setup: async ({ network, image }) =>
      (await import("../docker.js")).docker({
        network: network as never,
        image,
        onPull: announcer(),
      }),
  },
  daytona: {
    needs: { DAYTONA_API_KEY: "your Daytona API key" },
    refuses: ["isolation"],
    setup: async ({ network, endpoint, image = "daytona-small" }) =>
      (await import("../daytona.js")).daytona({
        apiKey: setting("DAYTONA_API_KEY"),
        target: setting("DAYTONA_TARGET") || "us",
        network: network as never,
        endpoint,
        image,
      }),
  },
  boat: {
    needs: { BOAT_API_KEY: "your Boat API key" },
    refuses: ["isolation"],
    setup: async ({ network = "internet", endpoint, image }) =>
      (await import("../boat.js")).boat({
        apiKey: setting("BOAT_API_KEY"),
        network,
        endpoint,
        image,
      }),
  },
  boxd: {
    needs: { BOXD_API_KEY: "your boxd API key", BOXD_ORG: "the slug of that key's default org" },
    refuses: ["isolation"],
    setup: async ({ network = "internet", endpoint, image }) =>
      (await import("../boxd.js")).boxd({
        apiKey: setting("BOXD_API_KEY"),
        org: setting("BOXD_ORG"),
        network: network as never,
        endpoint,
        image,
      }),
  },
  e2b: {
    needs: { E2B_API_KEY: "your E2B API key" },
    refuses: ["isolation"],
    setup: async ({ network, endpoint, image }) =>
      (await import("../e2b.js")).e2b({
        apiKey: setting("E2B_API_KEY"),
        team: setting("E2B_TEAM_ID") || undefined,
        network: network as never,
        endpoint,
        image,
      }),
  },
};

export function missingVariables(provider: ProviderName): string[] {
  return Object.keys(PROVIDERS[provider].needs).filter((name) => !setting(name));
}

export async function connect(
  flags: ConnectionFlags,
  signal: AbortSignal,
): Promise<BeachsideClient> {
  const { provider = "local" } = flags;
  const { needs, refuses } = PROVIDERS[provider];
  const stray = refuses.find((flag) => flags[flag] !== undefined);
  if (stray)
    throw invalid(
      `--${stray} does not apply to ${provider} sandboxes. Leave it out, or choose another --provider.`,
    );
  const missing = missingVariables(provider).map((name) => `${name} to ${needs[name]}`);
  if (missing.length > 0) throw invalid(`To use ${provider}, set ${missing.join(" and ")}.`);

  const [{ Beachside }, setup] = await Promise.all([
    import("../index.js"),
    PROVIDERS[provider].setup(flags),
  ]);
  return Beachside.connect(setup, { signal });
}
