// `build`.
import { stripVTControlCharacters } from "node:util";
import type { Command } from "commander";
import { Image } from "../../contract/values.js";
import { type CommonFlags, connected, jsonOption } from "../options.js";
import { print, printable } from "../output.js";
import { progress, writeAbove } from "../progress.js";
import { type Session, withSession } from "../session.js";

interface BuildFlags extends CommonFlags {
  readonly context?: string;
}

/** A build prints whatever its steps do, so its colours are dropped and its other controls escaped. */
function show(line: string): void {
  const plain = stripVTControlCharacters(line).replaceAll("\t", " ").replaceAll("\r", "");
  writeAbove(`${printable(plain)}\n`);
}

async function build({ client, flags, signal }: Session<BuildFlags>, path: string): Promise<void> {
  const source = Image.dockerfile(path, { context: flags.context });
  let unfinished = "";
  const onOutput = ({ text }: { text: string }): void => {
    const lines = (unfinished + text).split("\n");
    unfinished = lines.pop() ?? "";
    lines.forEach(show);
  };
  const building = client.images
    .build({ source }, { signal, onOutput })
    .finally(() => unfinished && show(unfinished));
  const { prepared } = await progress("Building", building);
  print(flags, prepared, [[prepared.id]]);
}

export function addBuild(program: Command): void {
  connected(
    program,
    "build [path]",
    "Build a Dockerfile, or a directory's, and print the image's id for --image.",
  )
    .summary("build an image from a Dockerfile")
    .option("--context <directory>", "what it copies from (default: the Dockerfile's directory)")
    .addOption(jsonOption())
    .action((path: string | undefined, _flags, command: Command) =>
      withSession<BuildFlags>(command, (session) => build(session, path ?? ".")),
    );
}
