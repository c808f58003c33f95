// The flags that several commands share, and the parsers of their values.
import { type Command, InvalidArgumentError, Option } from "commander";
import { type ConnectionFlags, PROVIDER_NAMES } from "./providers.js";

export type Pairs = Readonly<Record<string, string>>;

export interface CommonFlags extends ConnectionFlags {
  readonly inspect?: boolean;
  readonly json?: boolean;
}

export interface CreationFlags extends CommonFlags {
  readonly snapshot?: string;
  readonly allow?: readonly string[];
  readonly label?: Pairs;
  /** Undefined for a name given alone that is not set here. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly lifetime?: number;
}

export const CONNECTION_HEADING = "Connection:";

const UNIT_SECONDS: Readonly<Record<string, number>> = { s: 1, m: 60, h: 3600, d: 86_400 };

export function parseDuration(text: string): number {
  const [, amount, unit = "s"] = /^(\d+(?:\.\d+)?)([smhd])?$/.exec(text.trim()) ?? [];
  const seconds = Number(amount) * (UNIT_SECONDS[unit] ?? 1);
  if (seconds > 0) return seconds;
  throw new InvalidArgumentError("Give a duration such as 90s, 15m, 2h or 7d.");
}

export function wholeNumber(text: string): number {
  if (/^\d{1,9}$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}

function split(text: string): [name: string, value: string | undefined] {
  const at = text.indexOf("=");
  return at < 0 ? [text, undefined] : [text.slice(0, at), text.slice(at + 1)];
}

export function labelOption(description: string): Option {
  return new Option("-l, --label <key=value>", `${description} (repeatable)`).argParser(
    (text, earlier: Pairs | undefined) => {
      const [key, value] = split(text);
      if (!key || value === undefined) throw new InvalidArgumentError("Write it as key=value.");
      if (earlier && Object.hasOwn(earlier, key) && earlier[key] !== value)
        throw new InvalidArgumentError(`A sandbox has one value for "${key}". Give that key once.`);
      return { ...earlier, [key]: value };
    },
  );
}

/** Its parser refuses nothing, because commander would repeat the value, which may be a secret. */
export function envOption(): Option {
  return new Option(
    "-e, --env <name[=value]>",
    "set a variable; a name alone passes yours on (repeatable)",
  ).argParser((text, earlier: CreationFlags["env"]) => {
    const [name, value = process.env[name]] = split(text);
    return { ...earlier, [name]: value };
  });
}

function allowOption(): Option {
  return new Option(
    "--allow <place,...>",
    "reach only these hosts or address ranges (repeatable)",
  ).argParser((text, earlier: CreationFlags["allow"]) => [...(earlier ?? []), ...text.split(",")]);
}

export function cwdOption(): Option {
  return new Option("--cwd <directory>", "where to start (default: the sandbox's home)");
}

export function imageOption(): Option {
  return new Option("--image <name>", "what a cloud sandbox boots from");
}

export function jsonOption(): Option {
  return new Option("--json", "print JSON");
}

export function lifetimeOption(otherwise: string): Option {
  return new Option(
    "--lifetime <duration>",
    `how long until it expires, used or not (default: ${otherwise})`,
  ).argParser(parseDuration);
}

export function providerOption(description = "where sandboxes run; local by default"): Option {
  return new Option("-p, --provider <name>", description).choices(PROVIDER_NAMES);
}

/** None has a default here: it would hide a value given on the other side of the command's name. */
export function connectionOptions(command: Command, { inspect = true } = {}): Command {
  command
    .optionsGroup(CONNECTION_HEADING)
    .addOption(providerOption())
    .option("--network <policy>", "blocked or internet (default: blocked for local)")
    .addOption(
      new Option("--isolation <kind>", "local only; none is for trusted commands").choices([
        "bubblewrap",
        "none",
      ]),
    )
    .option("--endpoint <url>", "reach the provider through a proxy or simulator");
  if (inspect) command.option("--inspect", "watch it happen on a live page");
  return command.optionsGroup("Options:");
}

/** Adds a command that talks to a provider. */
export function connected(parent: Command, usage: string, description: string): Command {
  return connectionOptions(parent.command(usage).description(description));
}

export function creationOptions(command: Command): Command {
  return command
    .addOption(imageOption())
    .addOption(new Option("--snapshot <id>", "start from a snapshot").conflicts("image"))
    .addOption(allowOption())
    .addOption(envOption())
    .addOption(labelOption("label the sandbox"));
}
