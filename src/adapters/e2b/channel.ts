// A process's stdout comes down the reply to its `Start`, and its stdin goes up a `StreamInput`.
import { once } from "node:events";
import type { ClientRequest, IncomingMessage } from "node:http";
import { Duplex } from "node:stream";
import { type Call, type ChannelStream, refused } from "../../adapter.js";
import { frame, ProcessReader } from "./connect-rpc.js";
import type { Envd } from "./envd.js";

const LONGEST_WRITE = 64 * 1024;

function channelOver(
  output: ClientRequest,
  reply: IncomingMessage,
  input: ClientRequest,
): ChannelStream {
  const stream = new Duplex({
    read: () => void reply.resume(),
    writev(writes, done) {
      const bytes = Buffer.concat(writes.map(({ chunk }) => chunk as Buffer));
      const frames: Buffer[] = [];
      for (let at = 0; at < bytes.length; at += LONGEST_WRITE)
        frames.push(
          frame({ data: { input: { stdin: bytes.toString("base64", at, at + LONGEST_WRITE) } } }),
        );
      input.write(Buffer.concat(frames), done);
    },
    destroy(error, done) {
      for (const request of [output, input]) request.destroy();
      done(error);
    },
  });
  // `StreamInput` answers only when it has failed.
  const end = (): void => void stream.destroy();
  input.once("response", end).once("close", end);
  reply.on("error", () => {}).once("close", () => stream.once("end", end).push(null));
  input.socket?.unref();
  return Object.assign(
    stream.on("error", () => {}),
    {
      ref: () => void output.socket?.ref(),
      unref: () => void output.socket?.unref(),
    },
  );
}

export async function openChannel(envd: Envd, start: object, call: Call): Promise<ChannelStream> {
  const { signal } = call;
  const dials = ["Start", "StreamInput"].map((name) =>
    envd.stream(`/process.Process/${name}`, call),
  );
  try {
    const [output, input] = (await Promise.all(dials)) as [ClientRequest, ClientRequest];
    const [reply] = (await once(output.end(frame(start)), "response", { signal })) as [
      IncomingMessage,
    ];
    if (reply.statusCode !== 200 || input.destroyed)
      throw refused("UNAVAILABLE", `E2B opened no channel (HTTP ${reply.statusCode}).`);

    const reader = new ProcessReader();
    const stream = channelOver(output, reply, input);
    await new Promise<void>((resolve, reject) => {
      const fail = (): void => reject(refused("UNAVAILABLE", "E2B opened no channel."));
      signal.addEventListener("abort", fail, { once: true });
      reply.once("close", fail).on("data", (chunk: Buffer) => {
        try {
          for (const bytes of reader.read(chunk)) if (!stream.push(bytes)) reply.pause();
        } catch (error) {
          stream.destroy(error as Error);
        }
        if (reader.pid !== undefined) resolve();
      });
    });
    input.write(frame({ start: { process: { pid: reader.pid } } }));
    return stream;
  } catch (error) {
    for (const dialled of dials) dialled.then((request) => request.destroy()).catch(() => {});
    throw error;
  }
}
