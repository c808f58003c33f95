// A sandbox's egress rules, as E2B's two lists. An allow entry overrides a deny entry.
import { BlockList } from "node:net";
import { type AllowList, type CreateRequest, refused } from "../../adapter.js";

const EVERYWHERE = "0.0.0.0/0";

export interface Egress {
  readonly allowOut?: readonly string[] | undefined;
  readonly denyOut?: readonly string[] | undefined;
}

/** E2B denies these whatever a list says. */
const CLOSED = [
  "10.0.0.0/8",
  "100.64.0.0/10",
  "127.0.0.0/8",
  "169.254.0.0/16",
  "172.16.0.0/12",
  "192.168.0.0/16",
];

function covers(range: string, other: string): boolean {
  const [[address = "", length], [start = ""]] = [range.split("/"), other.split("/")];
  const list = new BlockList();
  list.addSubnet(address, Number(length));
  return list.check(start);
}

function checkRanges({ ranges }: AllowList): void {
  const unreachable = ranges.find(
    (range) =>
      range.includes(":") ||
      CLOSED.some((closed) => covers(closed, range) || covers(range, closed)),
  );
  if (!unreachable) return;
  throw refused(
    "UNSUPPORTED",
    `E2B cannot allow ${unreachable}: its sandboxes reach only public IPv4 addresses. Name public ranges, hosts or "internet".`,
  );
}

export function egressFor({ network, allow }: CreateRequest): Egress {
  if (!allow) return network === "blocked" ? { denyOut: [EVERYWHERE] } : {};
  checkRanges(allow);
  if (allow.internet) return {};
  return { allowOut: [...allow.hosts, ...allow.ranges], denyOut: [EVERYWHERE] };
}
