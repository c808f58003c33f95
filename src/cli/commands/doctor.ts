// `doctor`: tries what the other commands rely on, and says what to fix.
import type { Command } from "commander";
import { Exit, explain } from "../failure.js";
import { Invocation } from "../invocation.js";
import { type CommonFlags, connectionOptions, jsonOption } from "../options.js";
import { print } from "../output.js";
import { progress } from "../progress.js";
import { connect, missingVariables, PROVIDER_NAMES, PROVIDERS } from "../providers.js";

interface Finding {
  readonly check: string;
  /** `skipped` is something optional that is not set up. */
  readonly status: "ok" | "skipped" | "failed";
  readonly detail: string;
}

type Probe = (flags: CommonFlags, signal: AbortSignal) => Promise<string>;

const trySandbox: Probe = async (flags, signal) => {
  await using client = await connect(flags, signal);
  await using box = await client.sandboxes.create();
  const python = await box.exec(["python3", "--version"], { check: false, signal });
  if (python.exitCode === 0) return `A trial sandbox ran ${python.stdoutText().trim()}.`;
  throw new Error(
    "Sandboxes start, but run, exec and shell need python3 in them. Install it (apt install python3).",
  );
};

const tryInternet: Probe = async (flags, signal) => {
  await (await connect({ ...flags, network: "internet" }, signal)).close();
  return "--network internet is available.";
};

const tryEngine: Probe = async (flags, signal) => {
  await using client = await connect(flags, signal);
  const verdict = await client.sandboxes.checkCreate({}, { signal });
  if (verdict.status !== "supported") throw new Error(verdict.reason);
  return `The engine at ${(await client.capabilities()).scope.socket} answers.`;
};

const tryAccount: Probe = async (flags, signal) => {
  await using client = await connect(flags, signal);
  const verdict = await client.sandboxes.checkCreate({}, { signal });
  if (verdict.status !== "supported")
    throw new Error(`The key works, but a create would not. ${verdict.reason}`);
  const scope = Object.entries((await client.capabilities()).scope).map((pair) => pair.join(" "));
  return `The key works (${scope.join(", ")}).`;
};

async function examine(flags: CommonFlags, signal: AbortSignal): Promise<Finding[]> {
  const attempt = (
    check: string,
    probe: Probe,
    given: CommonFlags,
    otherwise: Finding["status"],
  ): Promise<Finding> =>
    probe(given, signal).then(
      (detail) => ({ check, status: "ok", detail }),
      (error: unknown) => ({ check, status: otherwise, detail: explain(error) }),
    );
  const findings = (flags.provider ? [flags.provider] : PROVIDER_NAMES).map(async (provider) => {
    // Unless one provider is named, the flags are about the default one.
    const given = provider === (flags.provider ?? "local") ? { ...flags, provider } : { provider };
    if (provider === "local") {
      const sandbox = await attempt("local", trySandbox, given, "failed");
      if (sandbox.status !== "ok") return [sandbox];
      return [sandbox, await attempt("local network", tryInternet, given, "skipped")];
    }
    if (provider === "docker")
      return [await attempt(provider, tryEngine, given, flags.provider ? "failed" : "skipped")];
    const isUnused =
      !flags.provider &&
      missingVariables(provider).length === Object.keys(PROVIDERS[provider].needs).length;
    return [await attempt(provider, tryAccount, given, isUnused ? "skipped" : "failed")];
  });
  return (await Promise.all(findings)).flat();
}

export function addDoctor(program: Command): void {
  const doctor = program
    .command("doctor")
    .summary("check keys and prerequisites, and say what to fix")
    .description(
      "Checks this computer and each provider whose key is set, or only the one named. Creates nothing in a cloud.",
    )
    .addOption(jsonOption());
  connectionOptions(doctor, { inspect: false }).action(() => {
    const flags = doctor.optsWithGlobals<CommonFlags>();
    if (flags.endpoint && !flags.provider)
      doctor.error("--endpoint needs --provider, to say whose key may go there.");
    return new Invocation(flags).run(async ({ signal }) => {
      const findings = await progress("Checking", examine(flags, signal));
      signal.throwIfAborted();
      print(
        flags,
        findings,
        findings.map(({ check, status, detail }) => [check, status, detail]),
      );
      if (findings.some(({ status }) => status === "failed")) process.exitCode = Exit.failure;
    });
  });
}
