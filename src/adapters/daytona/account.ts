// What a connection learns about the key's organization before it is used.
import { Advice, type Call, refused } from "../../adapter.js";
import type { Api } from "./api.js";
import type { Events } from "./events.js";
import { type Egress, readEgress } from "./network.js";
import type { Config } from "./settings.js";
import { replies } from "./wire.js";

export interface Account {
  readonly api: Api;
  readonly events: Events;
  readonly config: Config;
  readonly organization: string;
  readonly region: { readonly id: string; readonly name?: string | null | undefined };
  egress(call: Call): Promise<Egress>;
}

export async function verifyAccount(
  { api, events, config }: Pick<Account, "api" | "events" | "config">,
  call: Call,
): Promise<Account> {
  const [{ organizationId: organization }, regions] = await Promise.all([
    api.read("/api-keys/current", replies.key, call),
    api.read("/regions", replies.regions, call),
  ]);
  if (!organization) {
    throw refused(
      "UNSUPPORTED",
      "This Daytona server does not say which organization the key belongs to, and references cannot be scoped without that. Use a newer server.",
    );
  }
  const { target, network } = config;
  const region =
    regions.find(({ id }) => id === target) ?? regions.find(({ name }) => name === target);
  if (!region) {
    const offered = regions.map(({ id }) => id).join(", ") || "none";
    throw refused(
      "INVALID_ARGUMENT",
      `The region "${target}" is not available to this Daytona organization. ${Advice.chooseTarget} ${offered}.`,
    );
  }
  // Asked once, because Daytona counts a 401 against the key's rate limit.
  let known: Egress | undefined;
  const egress = async (asking: Call): Promise<Egress> =>
    (known ??= await readEgress(api, organization, asking));
  if (network !== "daytona-default") await egress(call);
  return { api, events, config, organization, region, egress };
}
