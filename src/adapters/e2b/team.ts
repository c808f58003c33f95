// E2B answers 404 for another team's sandbox as for a dead one. Without the team in each reference,
// a wrong key would make a live sandbox look destroyed.
import * as z from "zod";
import { type Call, path, refused } from "../../adapter.js";
import type { Api } from "./api.js";
import { hasCode } from "./errors.js";

const NOBODYS_TEAM = "00000000-0000-4000-8000-000000000000";
const NAMED_TEAM = /\(([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\)/;

/** No call returns a key's team, but the refusal to show another team's metrics names it. */
export async function teamOf(api: Api, given: string | undefined, call: Call): Promise<string> {
  const asked = given ?? NOBODYS_TEAM;
  const query = { metric: "concurrent_sandboxes" };
  let answer = "E2B showed the metrics of a team that does not exist.";
  try {
    await api.read({ path: path`/teams/${asked}/metrics/max`, query }, z.object({}), call);
    if (given) return given;
  } catch (error) {
    if (!hasCode(error, "FORBIDDEN")) throw error;
    const [, own = asked] = NAMED_TEAM.exec(error.message) ?? [];
    if (own !== asked && !given) return own;
    answer = error.message;
  }
  const problem = given
    ? `The key cannot act for team ${given}. Check team and the key.`
    : "E2B did not name the key's team. If that team is not blocked, set team to its ID from E2B's dashboard.";
  throw refused("FORBIDDEN", `${problem} ${answer}`);
}
