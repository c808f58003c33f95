// The way out of a guest's network namespace, and what is closed to it.
import { networkInterfaces } from "node:os";
import type { Readable } from "node:stream";
import type { Variables } from "../contract/values.js";
import { untilReady } from "./launch.js";
import { locate } from "./programs.js";
import { spawnClean } from "./spawn.js";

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

/** Commands for `ip -batch` that leave only the public internet. Guests are given no IPv6. */
export function closingRoutes(): string {
  const own = Object.values(networkInterfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ family, address }) => family === "IPv4" && !GUEST_OWN.test(address))
    .map(({ address }) => `${address}/32`);
  return [...NOT_PUBLIC, ...own].map((range) => `route replace prohibit ${range}`).join("\n");
}

/** Joins the namespace of a process to the host's network, except for the host's loopback. */
export async function plugIn(pid: number, env: Variables): Promise<void> {
  const options = ["--configure", "--mtu=65520", "--disable-host-loopback", "--ready-fd=3"];
  const argv = [locate("slirp4netns"), ...options, String(pid), "tap0"];
  const slirp = spawnClean(argv, env, ["ignore", "ignore", "pipe", "pipe"]);
  await untilReady(slirp, slirp.stdio[3] as Readable);
}
