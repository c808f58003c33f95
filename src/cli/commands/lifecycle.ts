// `suspend`, `resume` and `renew`.
import type { Command } from "commander";
import type { SandboxHandle } from "../../index.js";
import { connected, type CreationFlags, jsonOption, lifetimeOption } from "../options.js";
import { print, relativeTime } from "../output.js";
import { progress } from "../progress.js";
import { openSandbox, type Session, withSession } from "../session.js";

function change<Result extends object>(
  doing: string,
  call: (box: SandboxHandle, session: Session<CreationFlags>) => Promise<Result>,
  summary: (result: Result) => string,
): (id: string, flags: unknown, command: Command) => Promise<void> {
  return (id, _flags, command) =>
    withSession<CreationFlags>(command, async (session) => {
      const box = await openSandbox(session, id);
      const result = await progress(`${doing} ${box.id}`, call(box, session));
      print(session.flags, { id: box.id, ...result }, [[box.id, summary(result)]]);
    });
}

export function addLifecycle(program: Command): void {
  connected(program, "suspend <id>", "pause a sandbox, keeping its files")
    .addOption(jsonOption())
    .action(
      change(
        "Suspending",
        (box, { signal }) => box.suspend({ signal }),
        ({ state }) => state,
      ),
    );

  connected(program, "resume <id>", "bring a suspended sandbox back")
    .addOption(jsonOption())
    .action(
      change(
        "Resuming",
        (box, { signal }) => box.resume({ signal }),
        ({ state }) => state,
      ),
    );

  connected(program, "renew <id>", "give a sandbox more time")
    .addOption(lifetimeOption("extend it, and never shorten it"))
    .addOption(jsonOption())
    .action(
      change(
        "Renewing",
        (box, { flags, signal }) => box.renew({ forSeconds: flags.lifetime }, { signal }),
        ({ expiresAt }) => (expiresAt ? `expires ${relativeTime(expiresAt)}` : "renewed"),
      ),
    );
}
