import { Status } from "./protocol.js";
import type { Switches } from "./options.js";
import type { RpcServer } from "./server.js";

export const ZONE = "boxd.test";
export const DEFAULT_IMAGE = "boxd/default:latest";

export const DEFAULT_ORG = { id: "org_1", slug: "my-org", name: "Example" };
/** Has the same display name as the default org, to catch clients that select by name. */
const OTHER_ORG = { id: "org_2", slug: "other-org", name: "Example" };
const ORGS = [OTHER_ORG, DEFAULT_ORG];

/** Null stands for the user's personal scope. */
export type Org = typeof DEFAULT_ORG | null;

export function orgNamed(name: string): Org {
  if (name === "") return null;
  const org = ORGS.find((one) => [one.id, one.slug, one.name].includes(name));
  if (org) return org;
  throw new Status("PERMISSION_DENIED", `not a member of org ${name}`);
}

export function serveAccount(rpc: RpcServer, { userlessKey }: Switches): void {
  rpc.unary("whoami", "other", () => ({ userId: userlessKey ? "" : "user_1" }));
  rpc.unary("listOrgs", "other", () => ({ orgs: ORGS, defaultOrgId: DEFAULT_ORG.id }));
  rpc.unary("getConfig", "other", () => ({ zone: ZONE, defaultImage: DEFAULT_IMAGE }));
  rpc.unary("findElsewhere", "other", () => ({}));
}
