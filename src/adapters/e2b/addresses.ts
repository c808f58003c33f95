import type { Config } from "./settings.js";
import type { WireStarted } from "./wire.js";

export const API_ENDPOINT = "https://api.e2b.app";
const DOMAIN = "e2b.app";
export const ENVD_PORT = 49_983;

export interface Address {
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
}

/** Each port has a host of its own. A shared host, which saves connections, routes by headers. */
export function addressOf(
  config: Config,
  { sandboxID, domain }: WireStarted,
  port: number,
): Address {
  const endpoint = config.endpoint === API_ENDPOINT ? undefined : config.endpoint;
  const isOnE2b = (domain || (endpoint ? "" : DOMAIN)) === DOMAIN;
  const shared =
    config.sandboxEndpoint ??
    (isOnE2b && port === ENVD_PORT ? `https://sandbox.${DOMAIN}` : domain ? undefined : endpoint);
  return shared
    ? { url: shared, headers: { "e2b-sandbox-id": sandboxID, "e2b-sandbox-port": String(port) } }
    : { url: `https://${port}-${sandboxID}.${domain || DOMAIN}`, headers: {} };
}
