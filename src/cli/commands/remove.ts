// `rm` and `reap`.
import { type Command, Option } from "commander";
import { explain, failureJson, hasCode } from "../failure.js";
import {
  type CommonFlags,
  connected,
  jsonOption,
  labelOption,
  type Pairs,
  parseDuration,
} from "../options.js";
import { note, print } from "../output.js";
import { progress } from "../progress.js";
import { openSandbox, type Session, withSession } from "../session.js";

interface RemoveFlags extends CommonFlags {
  readonly force?: boolean;
}

interface ReapFlags extends RemoveFlags {
  readonly label: Pairs;
  readonly olderThan?: number;
  readonly dryRun?: boolean;
}

const CONCURRENCY = 16;

const storageOf = ({ force }: RemoveFlags): "allow-unconfirmed" | undefined =>
  force ? "allow-unconfirmed" : undefined;

/** Removes them side by side. One that fails is reported, and does not hold up the rest. `remove` gives the whole id. */
export async function removeEach(
  { flags, invocation }: Session<RemoveFlags>,
  ids: readonly string[],
  remove: (id: string) => Promise<string>,
): Promise<void> {
  const { default: PQueue } = await import("p-queue");
  const queue = new PQueue({ concurrency: CONCURRENCY });
  const results = await progress(
    "Removing",
    Promise.allSettled(ids.map((id) => queue.add(() => remove(id)))),
  );
  for (const result of results) {
    if (result.status === "rejected" && !(flags.force && hasCode(result.reason, "NOT_FOUND")))
      invocation.fail(result.reason);
  }
  const gone = results.flatMap((result) =>
    result.status === "fulfilled" ? { id: result.value, state: "deleted" } : [],
  );
  print(
    flags,
    gone,
    gone.map(({ id, state }) => [id, state]),
  );
}

async function reap({ client, flags, signal, invocation }: Session<ReapFlags>): Promise<void> {
  const { label: labels, olderThan: olderThanSeconds, dryRun } = flags;
  const results = await progress(
    "Reaping",
    client.sandboxes.reap({ labels, olderThanSeconds, dryRun, storage: storageOf(flags), signal }),
  );
  print(
    flags,
    results.map(({ id, status, error }) => ({ id, status, error: error && failureJson(error) })),
    results.map(({ id, status, error }) => [id, status, ...(error ? [explain(error)] : [])]),
  );
  const failed = results.filter(({ error }) => error).length;
  if (results.length === 0) note("No sandbox matches.");
  if (failed > 0 && !signal.aborted)
    invocation.fail(new Error(`${failed} of ${results.length} sandboxes could not be removed.`));
}

export function addRemove(program: Command): void {
  connected(program, "rm <id...>", "destroy sandboxes")
    .option("-f, --force", "ignore missing ones, and unconfirmed writes to volumes")
    .addOption(jsonOption())
    .action((ids: string[], _flags, command: Command) =>
      withSession<RemoveFlags>(command, (session) => {
        const options = { signal: session.signal, storage: storageOf(session.flags) };
        return removeEach(
          session,
          ids,
          async (id) => (await (await openSandbox(session, id)).destroy(options)).sandboxId,
        );
      }),
    );

  connected(program, "reap", "destroy Beachside's sandboxes that have some labels")
    .addOption(labelOption("required: only those with this label").makeOptionMandatory())
    .addOption(new Option("--older-than <duration>", "spare newer ones").argParser(parseDuration))
    .option("--dry-run", "list them and destroy nothing")
    .option("-f, --force", "ignore unconfirmed writes to volumes")
    .addOption(jsonOption())
    .action((_flags, command: Command) => withSession(command, reap));
}
