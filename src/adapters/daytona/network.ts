// A sandbox's egress rules, as the fields of a create.
import { type AllowList, type Call, type CreateRequest, path, refused } from "../../adapter.js";
import { type Api, nullOn } from "./api.js";
import { replies } from "./wire.js";

const MOST_RANGES = 10;
const MOST_HOSTS = 100;
/** Releases up to 0.190 store a list of hosts without enforcing it. */
const LAST_LAX_MINOR = 190;

/** What Daytona would enforce for this organization. */
export interface Egress {
  /** Why a sandbox's own rules would have no force. */
  readonly obstacle: string | undefined;
  readonly enforcesHosts: boolean;
}

/** A create echoes its network settings even where they have no force, so only this read can tell. */
export async function readEgress(api: Api, organization: string, call: Call): Promise<Egress> {
  // Some servers take no API key on this route, so a 401 here says nothing about the key.
  const reply = await api
    .readVersioned(path`/organizations/${organization}`, replies.organization, call)
    .catch(nullOn("UNAUTHENTICATED", "FORBIDDEN", "NOT_FOUND"));
  const limited = reply?.value.sandboxLimitedNetworkEgress;
  const [major = 0, minor = 0] = reply?.version.match(/\d+/g)?.map(Number) ?? [];
  const obstacle = limited
    ? "this organization has limited egress (below Tier 3), and its rules outrank a sandbox's"
    : "Daytona does not let this key read whether the organization has limited egress";
  return {
    obstacle: limited === false ? undefined : obstacle,
    enforcesHosts: major > 0 || minor > LAST_LAX_MINOR,
  };
}

/** Throws unless Daytona would enforce exactly the egress that was asked for. */
export function checkNetwork({ network, allow }: CreateRequest, egress: Egress): void {
  if (egress.obstacle) {
    const asked = allow ? "an allow list" : `network "${network}"`;
    const fix = allow
      ? ""
      : ` Connect with network "daytona-default" to accept the organization's rules.`;
    throw refused(
      "UNAVAILABLE",
      `Cannot create a sandbox with ${asked}: ${egress.obstacle}.${fix}`,
    );
  }
  const limit = allow && limitMet(allow, egress);
  if (limit) throw refused("UNSUPPORTED", `Daytona cannot enforce this allow list: ${limit}.`);
}

function limitMet({ internet, hosts, ranges }: AllowList, egress: Egress): string | undefined {
  if (ranges.length > 0 && (internet || hosts.length > 0))
    return "it takes either ranges or names, not both";
  if (ranges.some((range) => range.includes(":"))) return "it takes no IPv6 range";
  if (ranges.length > MOST_RANGES) return `it takes at most ${MOST_RANGES} ranges`;
  if (internet || hosts.length === 0) return undefined;
  if (hosts.length > MOST_HOSTS) return `it takes at most ${MOST_HOSTS} hosts`;
  return egress.enforcesHosts ? undefined : "this server would store the hosts and ignore them";
}

/** One field at most, because Daytona refuses some pairs and ranks the others. */
export function networkFields({ network, allow }: CreateRequest): object {
  if (!allow)
    return network === "daytona-default" ? {} : { networkBlockAll: network === "blocked" };
  if (allow.ranges.length > 0) return { networkAllowList: allow.ranges.join() };
  if (allow.internet || allow.hosts.length === 0) return { networkBlockAll: !allow.internet };
  return { domainAllowList: allow.hosts.join() };
}
