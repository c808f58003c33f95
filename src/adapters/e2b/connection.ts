import type { Socket } from "node:net";
import type { Http } from "../../adapter.js";
import type { Api } from "./api.js";
import type { Config } from "./settings.js";

/** What one session's parts share. */
export interface Connection {
  readonly api: Api;
  readonly config: Config;
  readonly http: Http;
  /** Those of open channels, which end with the session. */
  readonly sockets: Set<Socket>;
}
