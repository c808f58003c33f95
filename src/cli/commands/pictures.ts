// `diagram` and `inspect`, which need no account.
import { Argument, type Command, InvalidArgumentError, Option } from "commander";
import { type ActorKind, FAN_OUT_KINDS } from "../../contract/states.js";
import { openBrowser } from "../browser.js";
import { Invocation } from "../invocation.js";
import { providerOption } from "../options.js";
import { note } from "../output.js";
import { type ConnectionFlags, PROVIDERS } from "../providers.js";

interface DiagramFlags extends ConnectionFlags {
  readonly format: "mermaid" | "svg";
}

const KINDS: readonly ActorKind[] = [
  "sandbox",
  "snapshot",
  "volume",
  "image",
  "process",
  "operation",
  ...FAN_OUT_KINDS,
];

async function draw(kind: ActorKind, { format, provider }: DiagramFlags): Promise<void> {
  const { diagramOf } = await import("../../machines.js");
  const adapter = provider && (await PROVIDERS[provider].setup({})).adapter;
  process.stdout.write(`${diagramOf(kind, { format, adapter }).trimEnd()}\n`);
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a number up to 65535.");
}

export function addPictures(program: Command): void {
  program
    .command("diagram")
    .description("print a statechart")
    .addArgument(new Argument("[kind]", "whose lifecycle").choices(KINDS).default("sandbox"))
    .addOption(
      new Option("--format <format>", "what to print")
        .choices(["mermaid", "svg"])
        .default("mermaid"),
    )
    .addOption(providerOption("show only what this provider offers"))
    .action((kind: ActorKind, _flags, command: Command) =>
      new Invocation({}).run(() => draw(kind, command.optsWithGlobals<DiagramFlags>())),
    );

  program
    .command("inspect <file>")
    .description("open a saved history in the inspector")
    .option("--port <number>", "the port on 127.0.0.1 (default: any free one)", parsePort)
    .action((file: string, { port }: { port?: number }) =>
      new Invocation({}).run(async (invocation) => {
        const { openHistory } = await import("../../inspector.js");
        await using page = await openHistory(file, { port });
        process.stdout.write(`${page.url}\n`);
        note("Press Ctrl-C to stop.");
        openBrowser(page.url);
        await invocation.serve();
      }),
    );
}
