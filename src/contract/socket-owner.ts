// Who is at the other end of a loopback connection, by the kernel's table of sockets.
import { readFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { endianness } from "node:os";

/**
 * `tcp6` because an IPv6 socket can reach 127.0.0.1 too. Each is read twice because a read can miss
 * a row while the table changes.
 */
const TABLES = ["tcp", "tcp6", "tcp", "tcp6"];

/** An IPv4 address and port as the tables write them, such as `0100007F:1F90`. */
function endpoint(address = "", port = 0): string {
  const bytes = Buffer.from(address.split(".").map(Number));
  const ordered = endianness() === "LE" ? bytes.reverse() : bytes;
  return `${ordered.toString("hex")}:${port.toString(16).padStart(4, "0")}`.toUpperCase();
}

/** True if the peer is this process's user, or root, who could get in anyway. */
export async function isFromOwner(socket: Socket): Promise<boolean> {
  const from = endpoint(socket.remoteAddress, socket.remotePort);
  const to = endpoint(socket.localAddress, socket.localPort);
  // A socket that nobody holds any longer has inode 0, and shows as root's.
  const row = new RegExp(String.raw`${from} (?:0{16}\w{8})?${to}(?: +\S+){4} +(\d+) +\S+ +[1-9]`);
  for (const name of TABLES) {
    const table = await readFile(`/proc/self/net/${name}`, "latin1").catch(() => "");
    const user = row.exec(table)?.[1];
    if (user !== undefined) return [0, process.geteuid?.()].includes(Number(user));
  }
  return false;
}
