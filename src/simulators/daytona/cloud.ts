import type { Kit } from "../kit/kit.js";
import type { Account } from "./account.js";
import type { Sandboxes } from "./sandboxes.js";
import type { Snapshots } from "./snapshots.js";
import type { Volumes } from "./volumes.js";

/** Everything that routes act on. */
export interface Cloud {
  readonly kit: Kit;
  readonly account: Account;
  readonly sandboxes: Sandboxes;
  readonly snapshots: Snapshots;
  readonly volumes: Volumes;
}
