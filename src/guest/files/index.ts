import type { FilePort } from "../../contract/guest.js";
import { quote } from "../quote.js";
import type { GuestTransport } from "../transport.js";
import { list, stat, walk } from "./entries.js";
import { named, OVERWRITE_HINT } from "./errors.js";
import { read, readStream } from "./read.js";
import { change, LONG_SECONDS, python, refuseObjectMount } from "./scripts.js";
import { archive, extract } from "./trees.js";
import { write, writeStream } from "./write.js";

const helper = (name: string, paths: readonly string[], flag: boolean): string =>
  `bs_try ${python("change", name, ...paths.map(quote), String(flag))}`;

export function createFilePort(transport: GuestTransport): FilePort {
  const relocate =
    (verb: "copy" | "move"): FilePort["copy"] =>
    (source, destination, overwrite, call) => {
      const action = `${verb} ${named(source)} to ${named(destination)}`;
      const body =
        refuseObjectMount(transport, destination) + helper(verb, [source, destination], overwrite);
      const time = verb === "copy" && { seconds: LONG_SECONDS };
      return change(transport, { action, hints: OVERWRITE_HINT, body, ...time }, call);
    };

  return {
    read: (...args) => read(transport, ...args),
    readStream: (...args) => readStream(transport, ...args),
    write: (...args) => write(transport, ...args),
    writeStream: (...args) => writeStream(transport, ...args),
    stat: (...args) => stat(transport, ...args),
    list: (...args) => list(transport, ...args),
    walk: (...args) => walk(transport, ...args),
    extract: (...args) => extract(transport, ...args),
    archive: (...args) => archive(transport, ...args),
    copy: relocate("copy"),
    move: relocate("move"),

    makeDirectory(path, recursive, call): Promise<void> {
      const action = `make the directory ${named(path)}`;
      const hints = { ENOENT: "Pass { recursive: true } to make its parents." };
      return change(transport, { action, hints, body: helper("mkdir", [path], recursive) }, call);
    },

    remove(path, recursive, call): Promise<void> {
      const script = {
        action: `remove ${named(path)}`,
        hints: { ENOTEMPTY: "Pass { recursive: true } to remove what it holds." },
        body: helper("remove", [path], recursive),
        freesSpace: true,
        ...(recursive && { seconds: LONG_SECONDS }),
      };
      return change(transport, script, call);
    },
  };
}
