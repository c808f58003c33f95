// `create` and `ls`.
import type { Command } from "commander";
import type { SandboxInfo } from "../../index.js";
import {
  connected,
  type CreationFlags,
  creationOptions,
  jsonOption,
  labelOption,
  lifetimeOption,
} from "../options.js";
import { newestFirst, note, print, relativeTime } from "../output.js";
import { progress } from "../progress.js";
import { createSandbox, type Session, variablesOf, withSession } from "../session.js";

async function create(session: Session<CreationFlags>): Promise<void> {
  const box = await createSandbox(session, { env: variablesOf(session.flags) });
  const { id, reference, state } = box;
  // The sandbox exists, so its id is printed even if this read fails.
  const info = await box.inspect({ signal: session.signal }).catch(() => undefined);
  print(session.flags, info ?? { id, reference, state }, [[id]]);
  if (info?.lease) note("It is suspended, with its files, after 15 minutes without use.");
  else if (info?.expiresAt)
    note(`It expires ${relativeTime(info.expiresAt)}, unless you renew it.`);
}

async function list({ client, flags, signal }: Session<CreationFlags>): Promise<void> {
  const all: SandboxInfo[] = [];
  const read = async (): Promise<void> => {
    for await (const info of client.sandboxes.iterate({ labels: flags.label, signal }))
      all.push(info);
  };
  await progress("Listing", read());
  const rows = all.sort(newestFirst).map(({ id, state, createdAt, expiresAt, labels }) => [
    id,
    state,
    relativeTime(createdAt),
    relativeTime(expiresAt),
    Object.entries(labels)
      .map((pair) => pair.join("="))
      .join(", "),
  ]);
  print(flags, all, [["ID", "STATE", "CREATED", "EXPIRES", "LABELS"], ...rows]);
}

export function addSandboxes(program: Command): void {
  creationOptions(connected(program, "create", "create a sandbox and print its id"))
    .addOption(lifetimeOption("suspend it after 15 idle minutes"))
    .addOption(jsonOption())
    .action((_flags, command: Command) => withSession(command, create));

  connected(program, "ls", "list sandboxes")
    .alias("list")
    .addOption(labelOption("only those with this label"))
    .addOption(jsonOption())
    .action((_flags, command: Command) => withSession(command, list));
}
