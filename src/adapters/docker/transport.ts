import { type GuestTransport, refused } from "../../adapter.js";
import type { Engine } from "./api.js";
import { MOST_OUTPUT_BYTES, run, runChecked, start } from "./exec.js";
import type { DockerSandbox } from "./records.js";
import { readStateFile, STATE } from "./state.js";
import { fromJson, strings } from "./wire.js";

const LIMITS = {
  scriptBytes: 120_000,
  outputBytes: MOST_OUTPUT_BYTES,
  seconds: 600,
  transferBytes: MOST_OUTPUT_BYTES / 2,
};

/** Files move through `cat`, because the archive routes act with the engine's rights. */
export function transportTo(engine: Engine, sandbox: DockerSandbox): GuestTransport {
  const { id, containerId, spec } = sandbox;
  const env: GuestTransport["env"] = async (call) => {
    const file = await readStateFile(engine, containerId, "env", call);
    const variables = fromJson(strings, file?.text);
    if (variables) return variables;
    throw refused(
      "CONFLICT",
      `The sandbox's env, in ${STATE}, has been removed or changed, so nothing was run. Its files can still be read. Create another sandbox.`,
    );
  };
  return {
    sandboxId: id,
    limits: LIMITS,
    recordsDirectory: `${STATE}/shared/records`,
    env: spec.hasEnv ? env : undefined,
    channel: {
      over: "stdio",
      open: (script, call) => start(engine, { containerId, script }, call),
    },
    async run(stdin, seconds, call) {
      const program = { containerId, script: "exec /bin/sh", stdin, seconds };
      return (await run(engine, program, call)).toString("latin1");
    },
    async upload(path, stdin, call) {
      const script = 'umask 077 && cat >"$1"';
      await runChecked(engine, { containerId, script, args: [path], stdin }, call);
    },
    download: (path, call) =>
      runChecked(engine, { containerId, script: 'cat <"$1"', args: [path] }, call),
  };
}
