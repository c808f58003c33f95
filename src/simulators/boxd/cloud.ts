import type { Kit } from "../kit/kit.js";
import type { Fleet } from "./fleet.js";
import type { Switches } from "./options.js";
import type { RpcServer } from "./server.js";

/** What each group of RPCs is served from. */
export interface Cloud {
  readonly rpc: RpcServer;
  readonly kit: Kit;
  readonly fleet: Fleet;
  readonly switches: Switches;
}
