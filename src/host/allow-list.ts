// Holds a guest to an allow list. nftables closes everything but its ranges, and dnsmasq opens the
// addresses of its names as they are looked up. Both are set by the guest's first process.
import type { AllowList } from "../contract/allow-list.js";

/** dnsmasq's source port. No command can use it, because a port under 1024 needs a capability. */
const QUERY_PORT = 953;

export const needsResolver = ({ internet, hosts }: AllowList): boolean =>
  !internet && hosts.length > 0;

export function nftablesRules(allow: AllowList, closed: readonly string[], dns: string): string {
  const asker = allow.internet ? "" : `udp sport ${QUERY_PORT}`;
  const refuse = "goto refuse";
  const ranges = allow.ranges.filter((range) => !range.includes(":"));
  const rules = [
    "oifname lo accept",
    `ip daddr ${dns} ${asker} accept`,
    `ip daddr ${dns} ${refuse}`,
    ...ranges.map((range) => `ip daddr ${range} accept`),
    ...closed.map((range) => `ip daddr ${range} ${refuse}`),
    allow.internet ? "accept" : "ip daddr @named accept",
    refuse,
  ];
  return [
    "add table ip beachside",
    "add set ip beachside named { type ipv4_addr; }",
    "add chain ip beachside refuse",
    "add rule ip beachside refuse meta l4proto tcp reject with tcp reset",
    "add rule ip beachside refuse reject",
    "add chain ip beachside out { type filter hook output priority 0; policy drop; }",
    ...rules.map((rule) => `add rule ip beachside out ${rule}`),
    "",
  ].join("\n");
}

/** Other names are never passed on, so a lookup cannot carry data out. */
export function dnsmasqSettings({ hosts }: AllowList, dns: string): string {
  const wildcards = hosts.filter((host) => host.startsWith("*.")).map((host) => host.slice(1));
  // To dnsmasq a name also covers its subdomains.
  const alone = hosts.filter(
    (host) => !host.startsWith("*.") && !wildcards.some((suffix) => `.${host}`.endsWith(suffix)),
  );
  return [
    "user=root",
    "no-resolv",
    "no-hosts",
    "bind-interfaces",
    "listen-address=127.0.0.1",
    `query-port=${QUERY_PORT}`,
    "nftset=/#/4#ip#beachside#named",
    "address=/#/",
    ...hosts.map((host) => `server=/${host}/${dns}`),
    ...alone.map((host) => `address=/*.${host}/`),
    "",
  ].join("\n");
}
