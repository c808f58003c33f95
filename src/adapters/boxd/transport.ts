import { setTimeout as sleep } from "node:timers/promises";
import type { Call } from "../../contract/call.js";
import { refused, unconfirmed } from "../../contract/results.js";
import { BRIEF_SECONDS, runScript } from "../../guest/script.js";
import type { GuestTransport, TransportLimits } from "../../guest/transport.js";
import type { Namespaces } from "./api.js";
import type { Connection } from "./connection.js";
import { classify, isAgentUnreachable } from "./errors.js";
import { getMachine, type MachineRecord } from "./machines.js";
import { MiB } from "./sizes.js";

export const ENV_FILE = ".beachside/env";

const LIMITS: TransportLimits = {
  // The script is one argument of `sh -c`, which Linux holds to 128 KiB.
  scriptBytes: 128_000,
  outputBytes: 8 * MiB,
  // boxd drops a command that is silent for 30 minutes.
  seconds: 1500,
  transferBytes: 16 * MiB,
};

const AGENT_POLL_MS = 250;

/**
 * Sends a request to the agent in a machine. `running` comes before the agent answers, and boxd
 * then says that nothing was started: that alone is waited out, for as long as a request may take.
 */
export async function askAgent<Result>(
  connection: Connection,
  { id, os }: MachineRecord,
  { what, seconds = 0 }: { what: string; seconds?: number },
  call: Call,
  work: (machines: Namespaces["machines"]) => Promise<Result>,
): Promise<Result> {
  if (os !== "linux")
    throw refused("UNSUPPORTED", `Sandbox ${id} runs ${os}, and commands and files need Linux.`);
  const giveUpAt = performance.now() + call.requestSeconds * 1000;
  for (;;) {
    try {
      return await connection.api.send(what, call, ({ machines }) => work(machines), seconds);
    } catch (error) {
      if (!isAgentUnreachable(error)) throw error;
      const machine = await getMachine(connection, id, call).catch(() => null);
      if (machine?.nativeState !== "running" || performance.now() > giveUpAt)
        throw refused(
          "UNAVAILABLE",
          `Nothing in sandbox ${id} answers, so boxd could not ${what}.`,
        );
      await sleep(AGENT_POLL_MS, undefined, { signal: call.signal });
    }
  }
}

/** The SDK queues whatever arrives, so a stream is read as it comes and cut off at its limit. */
async function collect(stream: AsyncIterable<Uint8Array>, limit: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of stream) {
      size += chunk.length;
      if (size > limit) throw unconfirmed(`boxd sent more than the ${limit} bytes expected.`);
      chunks.push(chunk);
    }
  } catch (error) {
    // After output, an error is no refusal, whatever its status.
    throw size === 0 ? error : unconfirmed(classify(error, "finish the stream").message);
  }
  return Buffer.concat(chunks, size);
}

export function transportTo(connection: Connection, machine: MachineRecord): GuestTransport {
  const { id } = machine;
  return {
    sandboxId: id,
    limits: LIMITS,
    envFile: ENV_FILE,

    // The exit code is never read: the SDK reports 0 for a stream that ended without one.
    run: (script, seconds, call) =>
      askAgent(connection, machine, { what: "run a command", seconds }, call, async (machines) => {
        // Stdin stays open, because boxd's documents disagree on whether closing it kills a command.
        const stream = machines.streamExec(id, { command: `exec </dev/null\n${script}` });
        const [stdout] = await Promise.all([
          collect(stream.stdout, LIMITS.outputBytes),
          collect(stream.stderr, LIMITS.outputBytes),
        ]);
        return stdout.toString("latin1");
      }),

    async upload(path, bytes, call) {
      await askAgent(connection, machine, { what: "upload a file" }, call, ({ fs }) =>
        fs.write(id, path, bytes),
      );
    },

    download: (path, call) =>
      askAgent(connection, machine, { what: "download a file" }, call, ({ fs }) => {
        const limit = LIMITS.transferBytes;
        return collect(fs.readStream(id, path, { length: limit + 1 }), limit);
      }),
  };
}

/** Without a final slash. File calls start at `/home/boxd`, which another image may not have. */
export async function findHome(transport: GuestTransport, call: Call): Promise<string> {
  const script = `echo "$(printf %s/ "$bs_home" | base64 | tr -d '\\n')"`;
  const { words } = await runScript(transport, script, BRIEF_SECONDS, call);
  return Buffer.from(words.join(""), "base64").toString().slice(0, -1);
}
