// The way out of a guest's network namespace, and what is closed to it.
import { networkInterfaces } from "node:os";
import type { Readable } from "node:stream";
import type { Variables } from "../contract/values.js";
import { dnsmasqSettings, needsResolver, nftablesRules } from "./allow-list.js";
import { untilReady } from "./launch.js";
import { checkTunnel, locate, SYSTEM_PATH } from "./programs.js";
import { spawnClean } from "./spawn.js";
import type { Network } from "./types.js";

/** slirp4netns answers in 10.0.2.0/24 itself, and a route that narrow outranks these. */
const NOT_PUBLIC = [
  "0.0.0.0/8",
  "10.0.0.0/8",
  "100.64.0.0/10",
  // Azure's host agent, which has a public address.
  "168.63.129.16/32",
  "169.254.0.0/16",
  "172.16.0.0/12",
  "192.0.0.0/24",
  "192.168.0.0/16",
  "198.18.0.0/15",
  "224.0.0.0/3",
];
const GUEST_OWN = /^(127|10\.0\.2)\./;
const SLIRP_DNS = "10.0.2.3";

/** All but the public internet. Guests are given no IPv6. */
function closedRanges(): string[] {
  const own = Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ family, address }) => family === "IPv4" && !GUEST_OWN.test(address))
    .map(({ address }) => `${address}/32`);
  return [...NOT_PUBLIC, ...own];
}

/** Files for the guest's /etc. init.sh applies those in beachside/. */
export function networkFiles(network: Network): Record<string, string> {
  const direct = { "resolv.conf": `nameserver ${SLIRP_DNS}\n` };
  if (network === "internet") {
    const routes = closedRanges().map((range) => `route replace prohibit ${range}\n`);
    return { ...direct, "beachside/routes": routes.join("") };
  }
  if (typeof network === "string") return direct;
  const filter = { "beachside/nftables": nftablesRules(network, closedRanges(), SLIRP_DNS) };
  if (!needsResolver(network)) return { ...direct, ...filter };
  return {
    ...filter,
    // Long answers must fit in UDP, which is all that dnsmasq may ask over.
    "resolv.conf": "nameserver 127.0.0.1\noptions edns0\n",
    "beachside/dnsmasq": dnsmasqSettings(network, SLIRP_DNS),
  };
}

/** Only the first process has these, so no command can undo what it sets. */
export function networkCapabilities(network: Network): string[] {
  if (network === "blocked" || network === "unrestricted") return [];
  return ["--cap-add", "CAP_NET_ADMIN", "--cap-add", "CAP_NET_BIND_SERVICE"];
}

/** Throws `UNSUPPORTED`, naming what to install, unless this host can give such a network. */
export function checkNetwork(network: Network): void {
  if (network === "blocked") return;
  checkTunnel();
  if (network === "internet") locate("ip", SYSTEM_PATH);
  if (typeof network === "string") return;
  locate("nft", SYSTEM_PATH);
  if (needsResolver(network)) locate("dnsmasq", SYSTEM_PATH);
}

/** Joins the namespace of a process to the host's network, except for the host's loopback. */
export async function plugIn(pid: number, env: Variables): Promise<void> {
  const options = ["--configure", "--mtu=65520", "--disable-host-loopback", "--ready-fd=3"];
  const argv = [locate("slirp4netns"), ...options, String(pid), "tap0"];
  const slirp = spawnClean(argv, env, ["ignore", "ignore", "pipe", "pipe"]);
  await untilReady(slirp, slirp.stdio[3] as Readable);
}
