import * as z from "zod";
import type { Runtime } from "../../actors/runtime.js";
import { parse } from "../../contract/parse.js";
import { map as mapOver } from "../../fleets/map.js";
import { optionsOf, signalOptions, type SignalOptions } from "../options.js";
import { callback, isIterable } from "../schemas.js";
import { type SourceOptions, sourceOptions, supplyOf } from "./fan-out.js";
import { Sandbox, type SandboxHandle } from "./handle.js";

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
const iterable = z.custom(isIterable, "expected an array, or another iterable");

export async function* map<Item, Result>(
  runtime: Runtime,
  items: Iterable<Item> | AsyncIterable<Item>,
  work: MapWork<Item, Result>,
  options: unknown,
): AsyncGenerator<MapResult<Item, Result>> {
  const { concurrency, signal, ...source } = optionsOf(runtime, mapOptions, options);
  parse(iterable, items, "items");
  parse(callback(), work, "work");
  yield* mapOver<Item, Result>(supplyOf(runtime, source), {
    items,
    concurrency,
    signal,
    work: (sandbox, item, ending) => work(new Sandbox(sandbox, true), item, { signal: ending }),
  });
}
