import type { SandboxActor } from "../../actors/sandbox.js";
import type { FileEvent } from "../../contract/files.js";
import { Transfer } from "../../transfers/transfer.js";
import { optionsOf } from "../options.js";
import { pathOf, watch } from "./options.js";

/** The changes under a directory. Leaving a `for await` over it closes it. */
export interface FileWatch extends AsyncIterable<FileEvent>, AsyncDisposable {
  /** Ends it, and any loop over it. Safe to repeat. */
  close(this: void): void;
}

export async function watchFiles(
  actor: SandboxActor,
  path: string,
  options: unknown,
): Promise<FileWatch> {
  const { signal, exclude } = optionsOf(actor.runtime, watch, options);
  pathOf(path);
  const { Watcher } = await import("../../transfers/watch.js");
  const transfer = new Transfer(actor, { signal });
  const watcher = new Watcher(transfer, path, exclude);
  await transfer.opening(watcher.start());
  const events = watcher.events();
  const close = (): void => transfer.end();
  return {
    close,
    [Symbol.asyncIterator]: () => events,
    [Symbol.asyncDispose]: async () => close(),
  };
}
