import type { Socket } from "node:net";
import type { Http } from "../../adapter.js";
import type { Api } from "./api.js";
import type { Config } from "./settings.js";

/** What one session's parts share. */
export interface Connection {
  readonly api: Api;
  readonly config: Config;
  readonly http: Http;
  /** The sockets of open channels, which are destroyed when the session closes. */
  readonly sockets: Set<Socket>;
}
