// The client decides what a walk leaves out, so one matcher serves both ends. The sandbox lists
// ahead of what it is asked, so that a tree costs a few round trips and not one for each directory.
import { refusal } from "../actors/failures.js";
import type { BeachsideError } from "../contract/errors.js";
import type { Listing } from "../contract/files.js";
import { under } from "../contract/names.js";
import type { DirectoryEntry, WalkEntry } from "../contract/values.js";
import type { Filter } from "./filter.js";
import type { Transfer } from "./transfer.js";

const DIRECTORIES_AT_ONCE = 1000;
/** Listings are fetched out of order only while fewer entries than this wait to be yielded. */
const MOST_HELD = 200_000;

export function exactFilter(paths: readonly string[]): Filter {
  const excluded = new Set(paths);
  return {
    readsGitignore: false,
    excludes: (path) => excluded.has(path),
    within() {
      return this;
    },
  };
}

interface Directory {
  readonly path: string;
  /** The depth of its entries. */
  readonly depth: number;
  filter: Filter;
  /** The last name listed so far. */
  after?: string | undefined;
  /** The part of its listing that has arrived and not been yielded. */
  page?:
    | (Pick<Listing, "complete" | "error"> & { entries: [DirectoryEntry, Directory?][] })
    | undefined;
}

interface WalkRequest {
  readonly maxDepth: number;
  readonly filter: Filter;
  /** The directory under the root to start at. */
  readonly from?: string;
  /** The watch to add each directory to. */
  readonly watch?: string;
  /** Unless it throws, a directory that cannot be listed is passed over. */
  readonly onError?: (directory: string, error: BeachsideError) => void;
}

/** A tree's entries, depth first and sorted by name, in batches. */
export async function* walk(
  transfer: Transfer,
  root: string,
  { maxDepth, filter, from = "", watch, onError }: WalkRequest,
): AsyncGenerator<WalkEntry[]> {
  const unlisted = new Map<string, Directory>();
  let held = 0;

  function receive(directory: Directory, { entries, complete, error, gitignore }: Listing): void {
    unlisted.delete(directory.path);
    if (directory.after === undefined)
      directory.filter = directory.filter.within(directory.path, gitignore);
    directory.after = entries.at(-1)?.name;
    directory.page = { complete, error, entries: [] };
    for (const entry of entries) {
      const path = under(directory.path, entry.name);
      if (directory.filter.excludes(path, entry.type === "directory")) continue;
      held += 1;
      if (entry.type === "directory" && directory.depth < maxDepth) {
        const child = { path, depth: directory.depth + 1, filter: directory.filter };
        unlisted.set(path, child);
        directory.page.entries.push([entry, child]);
      } else directory.page.entries.push([entry]);
    }
  }

  async function list(needed: Directory): Promise<void> {
    const looksAhead = held < MOST_HELD;
    const directories = [needed.path];
    for (const path of looksAhead ? unlisted.keys() : []) {
      if (path !== needed.path && directories.push(path) === DIRECTORIES_AT_ONCE) break;
    }
    const { after } = needed;
    const request = { root, directories, after, maxDepth, watch, gitignore: filter.readsGitignore };
    unlisted.set(needed.path, needed);
    for (const listing of await transfer.ask((files, call) => files.scan(request, call))) {
      const directory = unlisted.get(listing.directory);
      if (directory) receive(directory, listing);
    }
  }

  const prefix = root.endsWith("/") ? root : `${root}/`;
  const stack: { directory: Directory; next: number }[] = [
    { directory: { path: from, depth: 1, filter }, next: 0 },
  ];
  let batch: WalkEntry[] = [];
  for (let top; (top = stack.at(-1));) {
    const { directory } = top;
    const { page } = directory;
    if (!page || page.error) {
      yield batch;
      batch = [];
      if (!page?.error) await list(directory);
      else if (!onError) throw page.error;
      else {
        onError(directory.path, page.error);
        stack.pop();
      }
      continue;
    }
    const [entry, child] = page.entries[top.next++] ?? [];
    if (entry) {
      const relativePath = under(directory.path, entry.name);
      batch.push({ ...entry, depth: directory.depth, relativePath, path: prefix + relativePath });
      held -= 1;
      if (child) stack.push({ directory: child, next: 0 });
    } else {
      [directory.page, top.next] = [undefined, 0];
      if (page.complete) stack.pop();
    }
  }
  yield batch;
}

export async function* atMost(
  batches: AsyncIterable<WalkEntry[]>,
  root: string,
  maxEntries: number,
): AsyncGenerator<WalkEntry[]> {
  let room = maxEntries;
  for await (const batch of batches) {
    yield batch.slice(0, room);
    room -= batch.length;
    if (room < 0) {
      throw refusal(
        "OUTPUT_CAPACITY",
        `${JSON.stringify(root)} holds more than ${maxEntries} entries. Raise maxEntries, or narrow the walk with maxDepth or exclude.`,
      );
    }
  }
}

/** A directory's own entries: all of them, or more than `wanted`. */
export async function list(
  transfer: Transfer,
  root: string,
  wanted: number,
): Promise<DirectoryEntry[]> {
  const entries: DirectoryEntry[] = [];
  for await (const batch of walk(transfer, root, { maxDepth: 1, filter: exactFilter([]) })) {
    for (const { name, type } of batch) entries.push({ name, type });
    if (entries.length > wanted) break;
  }
  return entries;
}
