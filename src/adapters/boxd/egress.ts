// boxd's egress list. A create cannot set it, so set-up does.
import { BlockList, isIPv4 } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type AllowList, type Call, refused } from "../../adapter.js";
import type { Connection } from "./connection.js";

export const NOTHING: AllowList = { internet: false, hosts: [], ranges: [] };

const MOST_ENTRIES = 256;
/** boxd takes about a second to put a list in force. */
const SETTLING_MS = 1500;

const NOT_PUBLIC = new BlockList();
for (const range of "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16".split(
  " ",
)) {
  const [address = "", bits] = range.split("/");
  NOT_PUBLIC.addSubnet(address, Number(bits));
}

/** The list as boxd takes it. Throws for what boxd could not allow. */
export function egressEntries({ internet, hosts, ranges }: AllowList): string[] {
  for (const range of ranges) {
    const [address = ""] = range.split("/");
    if (!isIPv4(address) || NOT_PUBLIC.check(address))
      throw refused("UNSUPPORTED", `boxd can allow only public IPv4 ranges. Leave ${range} out.`);
  }
  // To boxd, an empty list allows everything.
  if (internet) return [];
  const entries = [...hosts, ...ranges];
  if (entries.length <= MOST_ENTRIES) return entries.length > 0 ? entries : ["none"];
  throw refused(
    "UNSUPPORTED",
    `boxd can allow at most ${MOST_ENTRIES} hosts and ranges. Use wildcards.`,
  );
}

export async function limitEgress(
  { api }: Connection,
  id: string,
  allow: AllowList,
  call: Call,
): Promise<void> {
  await api.send(`limit the network of ${id}`, call, ({ machines }) =>
    machines.setEgressAllow(id, egressEntries(allow)),
  );
  await sleep(SETTLING_MS, undefined, { signal: call.signal });
}
