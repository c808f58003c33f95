// Who is at the other end of a loopback connection, by the kernel's table of sockets.
import { readFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { endianness } from "node:os";

/** A client with an IPv6 socket reaches 127.0.0.1 too. A table that changes can skip a row. */
const TABLES = ["tcp", "tcp6", "tcp", "tcp6"];

/** As the tables end an IPv4 address and port, such as `0100007F:1F90`. */
function endpoint(address = "", port = 0): string {
  const bytes = Buffer.from(address.split(".").map(Number));
  const ordered = endianness() === "LE" ? bytes.reverse() : bytes;
  return `${ordered.toString("hex")}:${port.toString(16).padStart(4, "0")}`.toUpperCase();
}

/** True for this process's user, and for root, from whom nothing can be kept. */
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
