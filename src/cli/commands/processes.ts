// `ps` and `logs`.
import { type Command, Option } from "commander";
import { findProcess } from "../../integrations/processes.js";
import { show } from "../attach.js";
import { failureLine } from "../failure.js";
import { type CommonFlags, connected, jsonOption, wholeNumber } from "../options.js";
import { print } from "../output.js";
import { openSandbox, type Session, withSession } from "../session.js";

interface LogFlags extends CommonFlags {
  readonly follow?: boolean;
  readonly tail?: number;
}

async function list(session: Session, sandboxId: string): Promise<void> {
  const box = await openSandbox(session, sandboxId);
  const listed = await box.processes.list({ signal: session.signal });
  const all = listed.map(({ id, name, state, command }) => ({ id, name, state, command }));
  const rows = all.map(({ id, name = "", state, command }) => [id, name, state, command]);
  print(session.flags, all, [["ID", "NAME", "STATE", "COMMAND"], ...rows]);
}

async function logs(session: Session<LogFlags>, sandboxId: string, name: string): Promise<void> {
  const { flags, signal } = session;
  const found = await findProcess(await openSandbox(session, sandboxId), name, signal);
  if (!flags.follow)
    return show("stdout", await found.logs({ tailLines: flags.tail, signal }), signal);
  for await (const { text, gap } of found.output({ signal })) {
    if (gap) process.stderr.write(failureLine("Some older output is no longer in the log."));
    await show("stdout", text, signal);
  }
}

export function addProcesses(program: Command): void {
  connected(program, "ps <id>", "list a sandbox's processes")
    .addOption(jsonOption())
    .action((id: string, _flags, command: Command) =>
      withSession(command, (session) => list(session, id)),
    );

  connected(program, "logs <id> <process>", "print the output of a process, by its name or id")
    .option("-f, --follow", "go on until it exits")
    .addOption(
      new Option("-n, --tail <lines>", "only the last lines")
        .argParser(wholeNumber)
        .conflicts("follow"),
    )
    .action((id: string, name: string, _flags, command: Command) =>
      withSession<LogFlags>(command, (session) => logs(session, id, name)),
    );
}
