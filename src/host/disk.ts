import { spawn } from "node:child_process";
import { mkdir } from "node:fs/promises";
import { launchBubblewrap } from "./launch.js";
import { collect, watchProcess } from "./process.js";
import { SYSTEM_PATH } from "./programs.js";
import { systemDirectories } from "./system-view.js";
import type { Isolation } from "./types.js";

/** Copies a disk, with its modes, times and links, into a directory that is made if missing. */
export async function copyDisk(
  source: string,
  destination: string,
  isolation: Isolation = "bubblewrap",
): Promise<void> {
  for (const path of [source, destination]) await mkdir(path, { recursive: true });
  if (isolation === "none") {
    const options = { env: { PATH: SYSTEM_PATH }, detached: true };
    const copy = spawn("cp", ["-a", `${source}/.`, destination], options);
    const { exitCode, stderr } = await collect(await watchProcess(copy));
    if (exitCode !== 0) throw new Error(stderr.toString().trim());
    return;
  }
  // In a sandbox of its own, cp may read files of any mode, and no link can lead it to the host.
  const args = [
    systemDirectories(),
    ["--cap-add", "ALL", "--ro-bind", source, "/from", "--bind", destination, "/to"],
    ["/bin/sh", "-c", "cp -a /from/. /to && echo copied"],
  ];
  await launchBubblewrap(args.flat());
}
