import { setMaxListeners } from "node:events";
import { PassThrough } from "node:stream";
import { clientClosed } from "../actors/failures.js";
import { ignore } from "../actors/notify.js";
import type { SandboxActor } from "../actors/sandbox.js";
import { isBadStart, type Supply } from "./supply.js";
import { Workflow } from "./workflow.js";

interface Task<Item> {
  readonly item: Item;
  readonly index: number;
}

type Ended<Item, Result> = Task<Item> & ({ readonly result: Result } | { readonly error: Error });

export interface Mapping<Item, Result> {
  readonly items: Iterable<Item> | AsyncIterable<Item>;
  readonly work: (
    sandbox: SandboxActor,
    item: Item,
    signal: AbortSignal,
  ) => Result | Promise<Result>;
  readonly concurrency: number;
  readonly signal: AbortSignal | undefined;
}

const asError = (cause: unknown): Error =>
  cause instanceof Error ? cause : new Error(String(cause), { cause });

/** Numbers the items. As a generator, it also serializes the workers' concurrent reads. */
async function* numbered<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
): AsyncGenerator<Task<Item>> {
  let index = 0;
  for await (const item of items) yield { item, index: index++ };
}

export async function* map<Item, Result>(
  supply: Supply,
  { items, work, concurrency, signal: given }: Mapping<Item, Result>,
): AsyncGenerator<Ended<Item, Result>> {
  const { caller, closers } = supply.runtime;
  const tasks = numbered(items);
  // A failure is thrown below, and a stream that nobody is reading would throw it too.
  const results = new PassThrough({ objectMode: true, highWaterMark: 1 }).on("error", ignore);
  const ending = new AbortController();
  const { signal } = ending;
  setMaxListeners(0, signal);

  /** Resolves when there is room for more, so that a slow consumer holds the workers up. */
  const report = (ended: Ended<Item, Result>): Promise<unknown> =>
    caller.scoped(signal, () => new Promise((taken) => results.write(ended, taken)));

  async function run(task: Task<Item>): Promise<unknown> {
    const sandbox = await supply.make(signal).catch(asError);
    if (sandbox instanceof Error) {
      if (!isBadStart(sandbox)) throw sandbox;
      return report({ ...task, error: sandbox });
    }
    const ended = await caller
      .scoped(signal, () => work(sandbox, task.item, signal))
      .then(
        (result) => ({ result }),
        (cause: unknown) => ({ error: asError(cause) }),
      );
    return Promise.all([report({ ...task, ...ended }), supply.remove(sandbox, { isUsed: true })]);
  }

  async function worker(): Promise<"exhausted"> {
    for (;;) {
      const next = await caller.scoped(signal, () => tasks.next());
      if (next.done) return "exhausted";
      await run(next.value);
    }
  }

  let stop: () => void = ignore;
  let cutShort: (error: Error) => void = ignore;
  const interruption = new Promise<"stop">((resolve, reject) => {
    [stop, cutShort] = [() => resolve("stop"), reject];
  });
  interruption.catch(ignore);
  const unlessInterrupted = <T>(wait: () => Promise<T>): Promise<T | "stop"> =>
    caller.scoped(given, () => Promise.race([interruption, wait()]));
  const workflow = new Workflow(supply.runtime, "map");
  const workers = Array.from({ length: concurrency }, worker);
  const settled = Promise.allSettled(workers);
  const destroyAll = async (): Promise<void> => {
    ending.abort();
    await settled;
    await supply.end();
  };

  const mapping = workflow.run({
    running: () => unlessInterrupted(() => Promise.race(workers)),
    draining: () => unlessInterrupted(() => Promise.all(workers).then(ignore)),
    cleaning: () => (results.end(), destroyAll()),
    // The consumer may be busy with an earlier result, which must not hold this up.
    undoing: (error) => (results.destroy(asError(error)), destroyAll()),
  });
  const close = (): Promise<void> => (cutShort(clientClosed()), mapping);
  closers.add(close);
  void mapping.catch(ignore).then(() => closers.delete(close));
  try {
    yield* results as AsyncIterable<Ended<Item, Result>>;
  } finally {
    stop();
    // Not awaited, since a source that is waiting for its next item would hold this up.
    tasks.return(undefined).catch(ignore);
    await mapping.catch((error: unknown) => Promise.reject(asError(error)));
  }
}
