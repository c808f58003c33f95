import { lstatSync, readlinkSync } from "node:fs";
import { isAbsolute, sep } from "node:path";
import { exactPath, nameFrom } from "../../contract/names.js";

/** More than any system follows, so a longer chain leads nowhere. */
const MOST_HOPS = 64;
const SEPARATOR = sep === "/" ? "/" : /[/\\]/;

/** What is at this path in the first layer that has it. Null for a plain file or nothing. */
function entryAt(path: string, layers: readonly string[]): "directory" | { link: string } | null {
  for (const layer of layers) {
    const place = exactPath(`${layer}/${path}`);
    try {
      const stats = lstatSync(place);
      if (stats.isSymbolicLink()) return { link: nameFrom(readlinkSync(place, "buffer")) };
      return stats.isDirectory() ? "directory" : null;
    } catch {
      // Not in this layer.
    }
  }
  return null;
}

/**
 * Whether following the link leaves the tree at any step, once `layers` are merged with the first
 * on top. It asks the filesystem, which knows whether case matters.
 */
export function leadsOutside(link: string, layers: readonly string[]): boolean {
  const reached: string[] = [];
  const ahead = link.split("/");
  for (let hops = 0, name; hops <= MOST_HOPS && (name = ahead.shift()) !== undefined;) {
    if (name === "" || name === ".") continue;
    if (name === "..") {
      if (reached.pop() === undefined) return true;
      continue;
    }
    const entry = entryAt([...reached, name].join("/"), layers);
    // A link could later take the place of what is missing, and then `..` could go anywhere.
    if (entry === null) return ahead.includes("..");
    if (entry === "directory") reached.push(name);
    else if (isAbsolute(entry.link)) return true;
    else {
      ahead.unshift(...entry.link.split(SEPARATOR));
      hops += 1;
    }
  }
  return false;
}
