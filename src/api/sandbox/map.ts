import { setMaxListeners } from "node:events";
import { PassThrough } from "node:stream";
import * as z from "zod";
import { clientClosed } from "../../actors/failures.js";
import { ignore } from "../../actors/notify.js";
import { parse } from "../../contract/parse.js";
import type { Context } from "../context.js";
import type { SignalOptions } from "../options.js";
import { callback, signalOptions } from "../schemas.js";
import { Sandbox, type SandboxHandle } from "./handle.js";
import { createCallFor, type SourceOptions, sourceOptions } from "./source.js";
import { isBadStart, Supply } from "./supply.js";

/** The options of `client.sandboxes.map()`. */
export interface MapOptions extends SourceOptions, SignalOptions {
  /** How many sandboxes exist at once. Default 10, at most 10,000. */
  concurrency?: number | undefined;
}

/** What to do with one item. `signal` aborts when the map ends early. */
export type MapWork<Item, Result> = (
  box: SandboxHandle,
  item: Item,
  options: { readonly signal: AbortSignal },
) => Result | Promise<Result>;

/** How one item ended: with what `work` gave, or with what it threw or why no sandbox started. */
export type MapResult<Item, Result> = { readonly item: Item; readonly index: number } & (
  | { readonly result: Result; readonly error?: undefined }
  | { readonly result?: undefined; readonly error: Error }
);

const mapOptions = signalOptions.extend({
  ...sourceOptions,
  concurrency: z.int().min(1).max(10_000).default(10),
});
const iterable = z.custom(
  (value) => value instanceof Object && (Symbol.iterator in value || Symbol.asyncIterator in value),
  "expected an array, or another iterable",
);

const asError = (cause: unknown): Error =>
  cause instanceof Error ? cause : new Error(String(cause), { cause });

/** Numbers the items. As a generator, it also serializes the workers' concurrent reads. */
async function* numbered<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
): AsyncGenerator<{ item: Item; index: number }> {
  let index = 0;
  for await (const item of items) yield { item, index: index++ };
}

export async function* map<Item, Result>(
  context: Context,
  items: Iterable<Item> | AsyncIterable<Item>,
  work: MapWork<Item, Result>,
  options: unknown,
): AsyncGenerator<MapResult<Item, Result>> {
  const { caller, closers } = context.runtime;
  const { concurrency, signal: given, ...source } = context.options(mapOptions, options);
  parse(iterable, items, "items");
  parse(callback(), work, "work");
  const supply = new Supply(context, createCallFor(context, source));
  const tasks = numbered(items);
  const results = new PassThrough({ objectMode: true, highWaterMark: 1 });
  const ending = new AbortController();
  const { signal } = ending;
  setMaxListeners(0, signal);

  /** Resolves when there is room for more, so that a slow consumer holds the workers up. */
  const report = (result: MapResult<Item, Result>): Promise<unknown> =>
    caller.scoped(signal, () => new Promise((taken) => results.write(result, taken)));

  async function run(task: { item: Item; index: number }): Promise<unknown> {
    const sandbox = await supply.make(signal).catch(asError);
    if (sandbox instanceof Error) {
      if (!isBadStart(sandbox)) throw sandbox;
      return report({ ...task, error: sandbox });
    }
    const ended = await caller
      .scoped(signal, () => work(new Sandbox(context, sandbox, true), task.item, { signal }))
      .then(
        (result) => ({ result }),
        (cause: unknown) => ({ error: asError(cause) }),
      );
    return Promise.all([report({ ...task, ...ended }), supply.remove(sandbox, { isUsed: true })]);
  }

  async function worker(): Promise<void> {
    for (;;) {
      const next = await caller.scoped(signal, () => tasks.next());
      if (next.done) return;
      await run(next.value);
    }
  }

  // The failure is thrown below, and a stream that nobody is reading would throw it too.
  results.on("error", ignore);
  const workers = Array.from({ length: concurrency }, worker);
  let cleaning: Promise<void> | undefined;
  const cleanUp = (): Promise<void> =>
    (cleaning ??= Promise.allSettled(workers)
      .then(() => supply.end())
      .finally(() => closers.delete(close)));
  const fail = (error: unknown): void => {
    ending.abort();
    results.destroy(asError(error));
    // At once, in case the consumer is busy with an earlier result.
    void cleanUp().catch(ignore);
  };
  const close = (): Promise<void> => {
    if (!results.writableEnded) fail(clientClosed());
    return cleanUp();
  };
  closers.add(close);
  void caller.scoped(given, () => Promise.all(workers)).then(() => results.end(), fail);
  try {
    yield* results as AsyncIterable<MapResult<Item, Result>>;
  } finally {
    ending.abort();
    // Not awaited, since a source that is waiting for its next item would hold this up.
    tasks.return(undefined).catch(ignore);
    await cleanUp();
  }
}
