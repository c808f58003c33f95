import { refused } from "../../contract/results.js";

/** The proxy that `HTTPS_PROXY` names, if it is set. */
function namedProxy(): URL | undefined {
  const setting = (process.env.https_proxy || process.env.HTTPS_PROXY)?.trim();
  if (!setting) return undefined;
  const address = setting.includes("://") ? setting : `http://${setting}`;
  if (/^https?:/i.test(address) && URL.canParse(address)) return new URL(address);
  // The value is left out, because it may hold a password.
  throw refused(
    "INVALID_ARGUMENT",
    "HTTPS_PROXY is not the address of an HTTP proxy. Set it to one such as http://proxy.example:3128, or list the provider's hosts in NO_PROXY.",
  );
}

/**
 * The proxy to tunnel through. Never one for plain HTTP, which is only for loopback and would show
 * the proxy the key.
 */
export function proxyFor({ protocol, hostname, port }: URL): URL | undefined {
  if (protocol !== "https:") return undefined;
  const exempt = (process.env.no_proxy || process.env.NO_PROXY || "").toLowerCase().split(/[,\s]+/);
  const names = [`.${hostname}`, `.${hostname}:${port || 443}`];
  const covers = (entry: string): boolean =>
    entry === "*" || names.some((name) => name.endsWith(`.${entry.replace(/^\*?\./, "")}`));
  return exempt.filter(Boolean).some(covers) ? undefined : namedProxy();
}
