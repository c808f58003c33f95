import { accessSync, constants } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { Advice } from "../contract/advice.js";
import { UnsupportedFeatureError } from "../contract/errors.js";

export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

const ALTERNATIVES = `${Advice.useDocker}, or pass isolation: "none" to run trusted commands in a plain directory`;

const REMEDIES = {
  bwrap: `Install it on Linux (apt install bubblewrap), ${ALTERNATIVES}.`,
  nsenter: `Install it (apt install util-linux), ${ALTERNATIVES}.`,
  ip: 'Install it (apt install iproute2), or use network: "blocked".',
  nft: "Install it (apt install nftables) to use an allow list.",
  dnsmasq: "Install it (apt install dnsmasq-base) to allow hosts by name.",
  perl: "Install it (apt install perl-base) to reach a sandbox's ports.",
  slirp4netns: 'Install it (apt install slirp4netns), or use network: "blocked".',
};

const TUNNEL_DEVICE = "/dev/net/tun";

function isAllowed(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

export const isExecutable = (path: string): boolean => isAllowed(path, constants.X_OK);

/** Finds a host program, by default on this process's `PATH`, which helpers do not inherit. */
export function locate(
  name: keyof typeof REMEDIES,
  within = process.env.PATH ?? SYSTEM_PATH,
): string {
  const found = within
    .split(delimiter)
    .map((directory) => join(directory, name))
    .find((path) => isAbsolute(path) && isExecutable(path));
  if (found) return found;
  const known = name === "bwrap" ? "bubblewrap (bwrap)" : name;
  throw new UnsupportedFeatureError(
    `Local sandboxes need ${known}, which is not on the PATH. ${REMEDIES[name]}`,
  );
}

export function checkTunnel(): void {
  locate("slirp4netns");
  if (isAllowed(TUNNEL_DEVICE, constants.R_OK | constants.W_OK)) return;
  throw new UnsupportedFeatureError(
    `A network needs ${TUNNEL_DEVICE}, which this user cannot open. Ask for access to it (its usual mode is 666), or use network: "blocked".`,
  );
}

export function namespacesRefused(detail: string): UnsupportedFeatureError {
  return new UnsupportedFeatureError(
    `bubblewrap is installed but cannot make a sandbox here (${detail}). Allow unprivileged user namespaces, which containers and AppArmor often forbid, ${ALTERNATIVES}.`,
  );
}
