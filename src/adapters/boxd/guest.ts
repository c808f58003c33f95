// The shared guest, with boxd's own calls for listing and inspecting: they start no program and need
// no Python. Changes to files stay shared, since boxd's leave no record to settle a lost reply by.
import type * as Sdk from "@boxd-sh/sdk";
import {
  AdapterError,
  type Call,
  createGuest,
  type FilePort,
  type Guest,
  type GuestTransport,
} from "../../adapter.js";
import { expectOk, named } from "../../guest/files/errors.js";
import { BRIEF_SECONDS, runScript } from "../../guest/script.js";
import type { Connection } from "./connection.js";
import type { MachineRecord } from "./machines.js";
import { transportTo } from "./transport.js";

/** Beachside's own directory in the home, which is no part of the user's files. */
const RECORDS = ".beachside";

type Entry = Pick<Sdk.FsEntry, "name" | "type" | "nameBytes">;

/** boxd lists without order or limit, so all are read and only the first by name are kept. */
async function firstByName(entries: AsyncIterable<Entry>, count: number): Promise<Entry[]> {
  const trim = (some: Entry[]): Entry[] =>
    some.sort((a, b) => Buffer.compare(a.nameBytes, b.nameBytes)).slice(0, count);
  let kept: Entry[] = [];
  for await (const { name, type, nameBytes } of entries)
    if (kept.push({ name, type, nameBytes }) >= 2 * count) kept = trim(kept);
  return trim(kept);
}

/** Without a final slash. File calls start at `/home/boxd`, which another image may not have. */
export async function findHome(transport: GuestTransport, call: Call): Promise<string> {
  const script = `echo "$(printf %s/ "$bs_home" | base64 | tr -d '\\n')"`;
  const { words } = await runScript(transport, script, BRIEF_SECONDS, call);
  return Buffer.from(words.join(""), "base64").toString().slice(0, -1);
}

export function guestOf(connection: Connection, machine: MachineRecord): Guest {
  const transport = transportTo(connection, machine);
  const shared = createGuest(transport);
  let home: string | undefined;
  const homeOf = async (call: Call): Promise<string> => (home ??= await findHome(transport, call));

  async function ask<Result>(
    action: string,
    path: string,
    call: Call,
    work: (fs: Sdk.MachineFs, absolute: string) => Promise<Result>,
  ): Promise<Result> {
    const absolute = path.startsWith("/") ? path : `${await homeOf(call)}/${path}`;
    try {
      return await connection.api.send(action, call, ({ machines: { fs } }) => work(fs, absolute));
    } catch (error) {
      // A path's failure reads as it does on every other provider.
      if (error instanceof AdapterError && error.reason)
        expectOk({ words: ["error", error.reason], attachments: [] }, { action });
      throw error;
    }
  }

  async function isHome(path: string, call: Call): Promise<boolean> {
    const resolve = (one: string): Promise<string> =>
      ask(`list ${named(path)}`, one, call, (fs, absolute) => fs.realpath(machine.id, absolute));
    return path === "." || (await resolve(path)) === (await resolve("."));
  }

  const list: FilePort["list"] = async (path, maxEntries, call) => {
    // One more shows that there are more, and another makes up for the records.
    const found = await ask(`list ${named(path)}`, path, call, (fs, absolute) =>
      firstByName(fs.listIter(machine.id, absolute), maxEntries + 2),
    );
    const records = found.findIndex(({ name }) => name === RECORDS);
    if (records >= 0 && (await isHome(path, call))) found.splice(records, 1);
    const entries = found.slice(0, maxEntries).map(({ name, type }) => ({ name, type }));
    return { entries, complete: found.length <= maxEntries };
  };

  const stat: FilePort["stat"] = async (path, followSymlinks, call) => {
    const entry = await ask(`inspect ${named(path)}`, path, call, (fs, absolute) =>
      fs.stat(machine.id, absolute),
    ).catch((error: AdapterError) => {
      if (error.reason === "ENOENT" || error.reason === "ENOTDIR") return null;
      throw error;
    });
    if (!entry) return null;
    // boxd mixes a link's type with its target's size, and does not say why a target is unreadable.
    if (entry.type === "symlink") return shared.files.stat(path, followSymlinks, call);
    const { type, size, mode, mtime } = entry;
    return { type, size, mode: mode & 0o7777, modifiedAt: mtime.toISOString() };
  };

  return { ...shared, files: { ...shared.files, list, stat } };
}
