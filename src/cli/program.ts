import { Command, Help, type HelpConfiguration } from "commander";
import { addBuild } from "./commands/build.js";
import { addCopy } from "./commands/copy.js";
import { addDoctor } from "./commands/doctor.js";
import { addFork } from "./commands/fork.js";
import { addLifecycle } from "./commands/lifecycle.js";
import { addMcp } from "./commands/mcp.js";
import { addPictures } from "./commands/pictures.js";
import { addPorts } from "./commands/ports.js";
import { addProcesses } from "./commands/processes.js";
import { addRemove } from "./commands/remove.js";
import { addRun } from "./commands/run.js";
import { addSandboxes } from "./commands/sandboxes.js";
import { addSnapshot } from "./commands/snapshot.js";
import { Exit, failureLine } from "./failure.js";
import { CONNECTION_HEADING, connectionOptions } from "./options.js";

const VERSION = "0.1.0";

const EXAMPLES = `
Examples:
  beachside run -- python3 -c 'print(6 * 7)'
  id=$(beachside create --lifetime 2h)
  beachside cp ./app "$id": && beachside shell "$id"
  DAYTONA_API_KEY=… beachside ls --provider daytona`;

const HELP_LAYOUT: HelpConfiguration = {
  subcommandTerm: (command) =>
    `${command.name()} ${command.usage().replace("[options]", "").trim()}`,
  // Lists a command's own options before the shared connection options.
  groupItems(...given) {
    const rank = ([heading]: [string, unknown]): number => Number(heading === CONNECTION_HEADING);
    return new Map(
      [...new Help().groupItems(...given)].sort((one, other) => rank(one) - rank(other)),
    );
  },
};

/** Commander quotes an unknown option whole, and its value may be a key or an `env` value. */
function usageProblem(text: string): string {
  const problem = text
    .replace(/^error: /, "")
    .replace(/^unknown option '(--[^='\s]*|-[^-])[^]*'/, "unknown option '$1'");
  return /^unknown option '[^']*(key|token)/i.test(problem)
    ? `${problem} Keys are read from the environment: \`beachside doctor\` names the variables.`
    : problem;
}

/** The whole command line. Nothing heavy is imported until a command runs, so help is instant. */
export function program(): Command {
  const root = new Command("beachside")
    .description("Run commands in sandboxes on Daytona, Boat, boxd, E2B, Docker or this computer.")
    .version(VERSION, "-V, --version", "print the version")
    .helpOption("-h, --help", "show this help")
    .enablePositionalOptions()
    .configureHelp(HELP_LAYOUT)
    .configureOutput({
      outputError: (text, write) => write(failureLine(usageProblem(text))),
    })
    .exitOverride(({ exitCode }) => process.exit(exitCode && Exit.usage))
    .addHelpText("after", EXAMPLES);
  connectionOptions(root);

  addRun(root.commandsGroup("Run things:"));
  addCopy(root);
  addProcesses(root);
  addPorts(root);
  addSandboxes(root.commandsGroup("Keep sandboxes:"));
  addLifecycle(root);
  addSnapshot(root);
  addBuild(root);
  addFork(root);
  addRemove(root);
  addPictures(root.commandsGroup("Tools:"));
  addDoctor(root);
  addMcp(root);
  return root.helpCommand("help [command]", "show a command's help");
}
