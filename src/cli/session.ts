// A connected command, and the ways it gets hold of a sandbox.
import type { Command } from "commander";
import { BeachsideError } from "../contract/errors.js";
import { THROW_AWAY } from "../contract/lifetimes.js";
import type {
  BeachsideClient,
  CreateInput,
  SandboxHandle,
  SignalOptions,
  SnapshotHandle,
  SnapshotInfo,
} from "../index.js";
import { openBrowser } from "./browser.js";
import { explain, hasCode, invalid } from "./failure.js";
import { Invocation } from "./invocation.js";
import type { CommonFlags, CreationFlags, Pairs } from "./options.js";
import { note } from "./output.js";
import { progress } from "./progress.js";
import { connect } from "./providers.js";

export interface Session<Flags extends CommonFlags = CommonFlags> {
  readonly client: BeachsideClient;
  readonly flags: Flags;
  readonly signal: AbortSignal;
  readonly invocation: Invocation;
}

/** Connects as the command's flags say, does the work and closes the client. */
export function withSession<Flags extends CommonFlags>(
  command: Command,
  work: (session: Session<Flags>) => Promise<void>,
  failureCode?: number,
): Promise<void> {
  const flags = command.optsWithGlobals() as Flags;
  return new Invocation(flags, failureCode).run(async (invocation) => {
    const { signal } = invocation;
    await using client = await progress("Connecting", connect(flags, signal));
    await using page = flags.inspect
      ? await (await import("../inspector.js")).startInspector(client)
      : undefined;
    if (page) {
      process.stderr.write(`Inspector: ${page.url}\n`);
      openBrowser(page.url);
    }
    await work({ client, flags, signal, invocation }).catch((error: unknown) =>
      invocation.fail(error),
    );
    if (page && process.stderr.isTTY && !signal.aborted) {
      note("Done. The inspector stays open until you press Ctrl-C.");
      await invocation.serve();
    }
  });
}

export async function allSnapshots({ client, signal }: Session): Promise<SnapshotInfo[]> {
  const all: SnapshotInfo[] = [];
  let cursor: string | undefined;
  do {
    const page = await client.snapshots.list({ limit: 200, cursor, signal });
    all.push(...page.items);
    cursor = page.nextCursor;
  } while (cursor);
  return all;
}

/** Opens by whole id, or else by a prefix. Only a prefix needs the list. */
async function open<Handle>(
  { client, signal }: Session,
  kind: "sandbox" | "snapshot",
  manager: { get(id: string, options: SignalOptions): Promise<Handle> },
  given: string,
  list: () => AsyncIterable<{ id: string }> | Promise<{ id: string }[]>,
): Promise<Handle> {
  const id = given.trim();
  if (!id) throw invalid(`The ${kind}'s id is empty.`);
  try {
    return await manager.get(id, { signal });
  } catch (error) {
    if (!hasCode(error, "NOT_FOUND")) throw error;
  }
  const matches: string[] = [];
  for await (const each of await list()) if (each.id.startsWith(id)) matches.push(each.id);
  const [only] = matches;
  if (only && matches.length === 1) return manager.get(only, { signal });
  if (only)
    throw invalid(
      `${matches.length} ids start with "${id}": ${matches.slice(0, 5).join(", ")}. Give more of it.`,
    );
  const command = kind === "sandbox" ? "ls" : "snapshot ls";
  throw invalid(
    `There is no ${client.provider} ${kind} "${id}". \`beachside ${command}\` shows those that exist.`,
    "NOT_FOUND",
  );
}

export function openSandbox(session: Session, id: string): Promise<SandboxHandle> {
  const { client, signal } = session;
  return open(session, "sandbox", client.sandboxes, id, () => client.sandboxes.iterate({ signal }));
}

export function openSnapshot(session: Session, id: string): Promise<SnapshotHandle> {
  return open(session, "snapshot", session.client.snapshots, id, () => allSnapshots(session));
}

export function variablesOf({ env = {} }: CreationFlags): Pairs {
  if (!Object.keys(env).every((name) => /^[A-Za-z_]\w*$/.test(name)))
    throw invalid(
      "--env takes NAME or NAME=value, where the name is letters, digits and _, and does not start with a digit.",
    );
  const unset = Object.keys(env).find((name) => env[name] === undefined);
  if (unset === undefined) return env as Pairs;
  throw invalid(
    `--env ${unset} names a variable that is not set. Export it, or write ${unset}=value.`,
  );
}

async function discard({ invocation }: Session, box: SandboxHandle): Promise<void> {
  await progress("Removing the sandbox", box.destroy()).catch((error: unknown) =>
    invocation.fail(
      new Error(`Sandbox ${box.id} was not removed, and stays until it expires. ${explain(error)}`),
    ),
  );
}

/** Gives a running sandbox, or leaves none behind. */
export async function createSandbox(
  session: Session<CreationFlags>,
  own: Pick<CreateInput, "env" | "lifecycle">,
): Promise<SandboxHandle> {
  const { client, flags, signal } = session;
  const input = {
    labels: flags.label,
    network: flags.allow && { allow: flags.allow },
    lifecycle: { lifetimeSeconds: flags.lifetime },
    ...own,
  };
  const snapshot =
    flags.snapshot === undefined ? undefined : await openSnapshot(session, flags.snapshot);
  signal.throwIfAborted();
  let box: SandboxHandle;
  try {
    // Not abortable: a sandbox has to appear before it can be removed, and `onAbort` would not say if that failed.
    box = await progress(
      "Creating a sandbox",
      snapshot ? snapshot.restore(input) : client.sandboxes.create(input),
    );
  } catch (error) {
    if (!(error instanceof BeachsideError && error.outcome?.sandbox)) throw error;
    const halfMade = await client.sandboxes.get(error.outcome.sandbox).catch(() => undefined);
    if (!halfMade) throw error;
    await discard(session, halfMade);
    throw new BeachsideError(error.code, error.message, { effect: error.effect });
  }
  if (!signal.aborted) return box;
  await discard(session, box);
  throw signal.reason;
}

/** Lends a new sandbox, which is kept alive meanwhile and then removed whatever happens. */
export async function withThrowAway(
  session: Session<CreationFlags>,
  use: (box: SandboxHandle) => Promise<void>,
): Promise<void> {
  const box = await createSandbox(session, { lifecycle: THROW_AWAY });
  try {
    await use(box);
  } finally {
    await discard(session, box);
  }
}
