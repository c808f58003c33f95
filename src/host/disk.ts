import { mkdir } from "node:fs/promises";
import { launchBubblewrap } from "./launch.js";
import { collect, watchProcess } from "./process.js";
import { spawnClean } from "./spawn.js";
import { systemDirectories } from "./system-view.js";
import type { Isolation } from "./types.js";

/** Copies a disk, with its modes, times and links, into a directory that is made if missing. */
export async function copyDisk(
  source: string,
  destination: string,
  isolation: Isolation = "bubblewrap",
): Promise<void> {
  await mkdir(destination, { recursive: true });
  if (isolation === "none") {
    const copy = spawnClean(["cp", "-a", `${source}/.`, destination]);
    const { exitCode, stderr } = await collect(await watchProcess(copy));
    if (exitCode !== 0) throw new Error(stderr.toString().trim());
    return;
  }
  // In a sandbox of its own, cp may read files of any mode, and no link can lead it to the host.
  const args = [
    systemDirectories(),
    ["--unshare-pid", "--proc", "/proc"],
    ["--cap-add", "ALL", "--ro-bind", source, "/from", "--bind", destination, "/to"],
    ["/bin/sh", "-c", "cp -a /from/. /to && echo copied"],
  ];
  await launchBubblewrap(args.flat());
}
