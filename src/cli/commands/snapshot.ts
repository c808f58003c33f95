// `snapshot`, `snapshot ls` and `snapshot rm`.
import type { Command } from "commander";
import { connected, jsonOption } from "../options.js";
import { byteSize, newestFirst, note, print, relativeTime } from "../output.js";
import { progress } from "../progress.js";
import { allSnapshots, openSandbox, openSnapshot, type Session, withSession } from "../session.js";
import { removeEach } from "./remove.js";

async function capture(session: Session, sandboxId: string): Promise<void> {
  const box = await openSandbox(session, sandboxId);
  // Not abortable: a source that was stopped for the capture has to be started again.
  const { snapshot, ...report } = await progress(`Capturing ${box.id}`, box.snapshot());
  const { id, reference } = snapshot;
  print(session.flags, { id, reference, ...report }, [[id]]);
  if (report.source.restarted)
    note("The sandbox was restarted for this, which ended its processes.");
}

async function list(session: Session): Promise<void> {
  const all = await progress("Listing", allSnapshots(session));
  const rows = all
    .sort(newestFirst)
    .map((info) => [
      info.id,
      info.state,
      relativeTime(info.createdAt),
      byteSize(info.sizeBytes),
      info.sourceSandboxId ?? "",
    ]);
  print(session.flags, all, [["ID", "STATE", "CREATED", "SIZE", "SANDBOX"], ...rows]);
}

export function addSnapshot(program: Command): void {
  const snapshot = connected(
    program,
    "snapshot <id>",
    "Save a sandbox and print the snapshot's id. Restore it with `beachside create --snapshot <id>`.",
  )
    .summary("save a sandbox; list or delete snapshots")
    .usage("[options] <id> | ls | rm")
    .addOption(jsonOption())
    .action((id: string, _flags, command: Command) =>
      withSession(command, (session) => capture(session, id)),
    );

  connected(snapshot, "ls", "list snapshots")
    .alias("list")
    .addOption(jsonOption())
    .action((_flags, command: Command) => withSession(command, list));

  connected(snapshot, "rm <id...>", "delete snapshots")
    .option("-f, --force", "ignore missing ones")
    .addOption(jsonOption())
    .action((ids: string[], _flags, command: Command) =>
      withSession(command, (session) =>
        removeEach(session, ids, async (id) => {
          const found = await openSnapshot(session, id);
          await found.delete({ signal: session.signal });
          return found.id;
        }),
      ),
    );
}
