// `run`, `exec` and `shell`, whose streams and exit code are those of something in a sandbox.
import type { Command } from "commander";
import type { SandboxHandle } from "../../index.js";
import { attach, attachTerminal, terminalSize } from "../attach.js";
import { Exit } from "../failure.js";
import {
  connected,
  type CreationFlags,
  creationOptions,
  cwdOption,
  envOption,
} from "../options.js";
import { note } from "../output.js";
import { openSandbox, type Session, variablesOf, withSession, withThrowAway } from "../session.js";

interface Flags extends CreationFlags {
  readonly cwd?: string;
}

/**
 * Runs a command or shell, and returns its exit code. If the sandbox `stays`, a failure must not
 * leave it running.
 */
type Launch = (box: SandboxHandle, session: Session<Flags>, stays: boolean) => Promise<number>;

const LOGIN_SHELL = ["sh", "-c", "command -v bash >/dev/null && exec bash -l; exec sh -l"];

const launchCommand =
  (command: readonly string[]): Launch =>
  async (box, { flags, signal }, stays) => {
    const output = { mode: "stream", format: "bytes" } as const;
    const job = await box.processes.start({
      command,
      cwd: flags.cwd,
      env: variablesOf(flags),
      stdin: "pipe",
      output,
    });
    try {
      return await attach(job, signal);
    } catch (error) {
      if (stays) await job.terminate();
      throw error;
    }
  };

const launchShell: Launch = async (box, { flags, signal }, stays) => {
  if (!stays) note(`Sandbox ${box.id} will be removed when you exit.`);
  const terminal = await box.terminals.start({
    command: LOGIN_SHELL,
    cwd: flags.cwd,
    env: variablesOf(flags),
    ...terminalSize(),
  });
  try {
    return await attachTerminal(terminal, signal);
  } catch (error) {
    // An interactive shell ignores SIGTERM.
    if (stays) await terminal.signal("SIGKILL");
    throw error;
  }
};

/** Launches in the sandbox with this id, or in a throw-away sandbox if there is no id. */
function launchIn(id: string | undefined, command: Command, launch: Launch): Promise<void> {
  const work = async (session: Session<Flags>): Promise<void> => {
    const use = async (box: SandboxHandle): Promise<void> => {
      process.exitCode = await launch(box, session, id !== undefined);
    };
    // Checked now, so that a mistake costs no sandbox.
    variablesOf(session.flags);
    await (id === undefined ? withThrowAway(session, use) : use(await openSandbox(session, id)));
  };
  return withSession(command, work, Exit.notTheCommand);
}

export function addRun(program: Command): void {
  creationOptions(connected(program, "run <command...>", "run a command in a throw-away sandbox"))
    .usage("[options] -- <command...>")
    .addOption(cwdOption())
    .passThroughOptions()
    .action((words: string[], _flags, command: Command) =>
      launchIn(undefined, command, launchCommand(words)),
    );

  connected(program, "exec <id> <command...>", "run a command in a sandbox")
    .usage("[options] <id> -- <command...>")
    .addOption(envOption())
    .addOption(cwdOption())
    .passThroughOptions()
    .action((id: string, rest: string[], _flags, command: Command) => {
      // Parsing stopped at the id, and options may also stand between that and the command.
      const { operands, unknown } = command.parseOptions(rest);
      if (unknown.includes("--help") || unknown.includes("-h")) command.help();
      if (unknown.length > 0) command.error(`unknown option '${unknown[0]}'`);
      if (operands.length === 0) command.error("missing required argument 'command'");
      return launchIn(id, command, launchCommand(operands));
    });

  creationOptions(
    connected(program, "shell [id]", "open a shell in a sandbox, or in a throw-away one"),
  )
    .addOption(cwdOption())
    .action((id: string | undefined, flags: Flags, command: Command) => {
      if (id !== undefined && (flags.image ?? flags.snapshot ?? flags.allow ?? flags.label))
        command.error(
          "--image, --snapshot, --allow and --label are for a new sandbox. Leave them or the id out.",
        );
      if (!process.stdin.isTTY || !process.stdout.isTTY)
        command.error(
          "shell needs a terminal. To pipe a script in, use `beachside exec <id> -- sh`.",
        );
      return launchIn(id, command, launchShell);
    });
}
