import { once } from "node:events";
import type * as Definitions from "@boxd-sh/sdk/definitions";
import {
  type Call,
  type GuestTransport,
  refused,
  type TransportLimits,
  unconfirmed,
} from "../../adapter.js";
import type { Api } from "./api.js";
import { channelOver } from "./channel.js";
import type { Connection } from "./connection.js";
import { loadEnv, PLAIN_ENV_FILE } from "./env.js";
import { readSetUp } from "./labels.js";
import { getMachine, type MachineRecord } from "./machines.js";
import { MiB } from "./sizes.js";

const LIMITS: TransportLimits = {
  // The script is one argument of `sh -c`, which Linux holds to 128 KiB.
  scriptBytes: 128_000,
  outputBytes: 8 * MiB,
  // boxd drops a command that is silent for 30 minutes.
  seconds: 1500,
  transferBytes: 16 * MiB,
};

async function collect(stream: AsyncIterable<Uint8Array>, limit: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > limit) throw unconfirmed(`boxd sent more than the ${limit} bytes expected.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}

/** The exit code is never read: a stream that ends without one reads as 0. */
async function* stdoutOf(frames: AsyncIterable<Definitions.ExecChunk>): AsyncGenerator<Uint8Array> {
  for await (const { data, isStderr } of frames) if (!isStderr) yield data;
}

export function transportTo(
  connection: Connection,
  { id, os, labels }: MachineRecord,
): GuestTransport {
  const linux = (): Api => {
    if (os === "linux") return connection.api;
    throw refused("UNSUPPORTED", `Sandbox ${id} runs ${os}, and commands and files need Linux.`);
  };
  const isRunning = async (call: Call): Promise<boolean> =>
    (await getMachine(connection, id, call))?.nativeState === "running";
  const { envKey } = readSetUp(labels);
  const transport: GuestTransport = {
    sandboxId: id,
    limits: LIMITS,
    env: envKey === undefined ? undefined : (call) => loadEnv(transport, envKey, call),
    envFile: PLAIN_ENV_FILE,

    async run(script, holdSeconds, call) {
      // Stdin stays open, because boxd's documents disagree on whether closing it kills a command.
      const options = { what: "run a command", call, holdSeconds };
      const rpc = linux().exec(id, `exec </dev/null\n${script}`, options);
      return (await collect(stdoutOf(rpc), LIMITS.outputBytes)).toString("latin1");
    },

    async upload(path, bytes, call) {
      await linux().send("upload a file", call, ({ machines }) =>
        machines.fs.write(id, path, bytes),
      );
    },

    download: async (path, call) =>
      linux().send("download a file", call, ({ machines }) => {
        const limit = LIMITS.transferBytes;
        return collect(machines.fs.readStream(id, path, { length: limit + 1 }), limit);
      }),

    channel: {
      over: "stdio",
      async open(script, call) {
        const api = linux();
        // Checked first, because a command would wake a suspended machine.
        if (!(await isRunning(call))) throw refused("UNAVAILABLE", `Sandbox ${id} is not running.`);
        const rpc = api.exec(id, script, { what: "open a channel", call });
        await Promise.race([rpc.sent, once(rpc, "close")]);
        rpc.detach();
        return channelOver(api, rpc, (signal) => isRunning({ ...call, signal }));
      },
    },
  };
  return transport;
}
