import { type Command, Option } from "commander";
import {
  connected,
  type CreationFlags,
  envOption,
  jsonOption,
  labelOption,
  lifetimeOption,
  wholeNumber,
} from "../options.js";
import { note, print } from "../output.js";
import { progress } from "../progress.js";
import { openSandbox, type Session, variablesOf, withSession } from "../session.js";

interface Flags extends CreationFlags {
  readonly count?: number;
}

async function fork(session: Session<Flags>, id: string): Promise<void> {
  const { flags, signal } = session;
  const input = {
    count: flags.count,
    labels: flags.label,
    env: variablesOf(flags),
    lifecycle: { lifetimeSeconds: flags.lifetime },
  };
  const source = await openSandbox(session, id);
  const forks = await progress(`Forking ${source.id}`, source.fork(input, { signal }));
  const made = forks.map(({ id, reference }) => ({ id, reference }));
  print(
    flags,
    made,
    made.map(({ id }) => [id]),
  );
  if (forks.source.restarted)
    note(`${source.id} was restarted for this, which ended its processes.`);
}

export function addFork(program: Command): void {
  connected(program, "fork <id>", "copy a sandbox and print the new ids")
    .addOption(new Option("-n, --count <number>", "how many (default: 1)").argParser(wholeNumber))
    .addOption(envOption())
    .addOption(labelOption("label the copies"))
    .addOption(lifetimeOption("suspend each after 15 idle minutes"))
    .addOption(jsonOption())
    .action((id: string, _flags, command: Command) =>
      withSession<Flags>(command, (session) => fork(session, id)),
    );
}
