// The bubblewrap options for what is a guest's own: its disk, its accounts and its mounts.
import {
  chmodSync,
  closeSync,
  constants,
  fchownSync,
  mkdirSync,
  openSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { hasErrno } from "./identity.js";
import { FIRST_DESCRIPTOR } from "./launch.js";
import { errnoError } from "./process.js";
import { parentsOf } from "./system-view.js";
import type { HostMount } from "./types.js";
import { GUEST_ID, hasSeparateUser } from "./user.js";

export const HOSTNAME = "sandbox";

/**
 * Opens a directory under one that guests write to, making it if need be. Each step starts from
 * the last one's descriptor and follows no link, so a guest cannot redirect it even by racing.
 */
function openBeneath(base: string, subpath: string): number {
  mkdirSync(base, { recursive: true });
  let descriptor = openSync(base, constants.O_DIRECTORY);
  const handOver = (): void => {
    if (hasSeparateUser()) fchownSync(descriptor, GUEST_ID, GUEST_ID);
  };
  try {
    handOver();
    for (const name of subpath.split("/").filter(Boolean)) {
      if (name === "..") throw errnoError("ENOTDIR", "leaves its directory");
      const path = `/proc/self/fd/${descriptor}/${name}`;
      try {
        mkdirSync(path);
      } catch (error) {
        if (!hasErrno(error, "EEXIST")) throw error;
      }
      const parent = descriptor;
      descriptor = openSync(path, constants.O_DIRECTORY | constants.O_NOFOLLOW);
      closeSync(parent);
      handOver();
    }
    return descriptor;
  } catch (error) {
    closeSync(descriptor);
    if (!hasErrno(error, "ENOTDIR", "ELOOP")) throw error;
    throw errnoError("ENOTDIR", `"${subpath}" cannot be mounted: part of it is a link or a file.`);
  }
}

export function accountFiles(home: string): Record<string, string> {
  const user = basename(home);
  return {
    passwd: `root:x:0:0::/root:/bin/sh\n${user}:x:${GUEST_ID}:${GUEST_ID}::${home}:/bin/sh\n`,
    group: `root:x:0:\n${user}:x:${GUEST_ID}:\n`,
    hosts: `127.0.0.1 localhost ${HOSTNAME}\n::1 localhost\n`,
  };
}

/** Writes files in a machine's directory, and shows them in the guest's /etc. */
export function ownSettings(directory: string, files: Record<string, string>): string[] {
  return Object.entries(files).flatMap(([name, contents]) => {
    const [source, path] = [join(directory, "etc", name), join("/etc", name)];
    mkdirSync(dirname(source), { recursive: true });
    writeFileSync(source, contents);
    chmodSync(source, 0o644);
    return [...parentsOf(path), "--ro-bind", source, path];
  });
}

/** Adds to `descriptors` what bubblewrap must inherit. The caller closes them. */
export function storage(
  disk: string,
  home: string,
  mounts: readonly HostMount[],
  descriptors: number[],
): string[] {
  const own: HostMount[] = [
    { source: join(disk, "tmp"), path: "/tmp" },
    { source: join(disk, "home"), path: home },
  ];
  const all = [...own, ...mounts];
  return all.flatMap(({ source, subpath, path, readOnly }, index) => {
    // bubblewrap would follow a link that a guest left where the mount point belongs.
    const outer = all.slice(0, index).findLast((other) => path.startsWith(`${other.path}/`));
    if (outer)
      closeSync(openBeneath(outer.source, join(outer.subpath ?? "", relative(outer.path, path))));

    const parents = outer ? [] : parentsOf(path);
    const bind = readOnly ? "--ro-bind" : "--bind";
    const descriptor = openBeneath(source, subpath ?? "");
    const number = FIRST_DESCRIPTOR + descriptors.length;
    if (subpath) descriptors.push(descriptor);
    else closeSync(descriptor);
    return [...parents, ...(subpath ? [`${bind}-fd`, String(number)] : [bind, source]), path];
  });
}
