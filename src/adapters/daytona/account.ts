// What a connection learns about the key's organization before it is used.
import { Advice, type Call, path, refused } from "../../adapter.js";
import { type Api, nullOn } from "./api.js";
import type { Events } from "./events.js";
import type { Config } from "./settings.js";
import { replies } from "./wire.js";

export interface Account {
  readonly api: Api;
  readonly events: Events;
  readonly config: Config;
  readonly organization: string;
  readonly region: { readonly id: string; readonly name?: string | null | undefined };
  /** Why no sandbox can be given this connection's network policy. Existing ones still reopen. */
  readonly networkObstacle: string | undefined;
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
  const networkObstacle =
    network === "daytona-default" ? undefined : await egressObstacle(api, organization, call);
  return { api, events, config, organization, region, networkObstacle };
}

/** A create echoes its network setting even where it has no force, so only this flag can tell. */
async function egressObstacle(api: Api, id: string, call: Call): Promise<string | undefined> {
  // Some servers take no API key on this route, so a 401 here says nothing about the key.
  const organization = await api
    .read(path`/organizations/${id}`, replies.organization, call)
    .catch(nullOn("UNAUTHENTICATED", "FORBIDDEN", "NOT_FOUND"));
  const limited = organization?.sandboxLimitedNetworkEgress;
  if (limited === false) return undefined;
  return limited
    ? "this organization has limited egress (below Tier 3), and its rules outrank a sandbox's"
    : "Daytona does not let this key read whether the organization has limited egress";
}
