import { Duplex } from "node:stream";
import type * as Definitions from "@boxd-sh/sdk/definitions";
import type { ChannelStream } from "../../adapter.js";
import type { Api, ExecRpc } from "./api.js";
import { MiB } from "./sizes.js";

/** Well under the 4 MiB that a gRPC server takes by default. */
const LONGEST_WRITE = MiB;
/** A frozen machine keeps its streams open, so after this long without an answer its state is read. */
const SILENCE_MS = 2000;

/** A command's stdin and stdout as one stream. Its stderr is dropped. */
export function channelOver(
  api: Api,
  rpc: ExecRpc,
  isRunning: (signal: AbortSignal) => Promise<boolean>,
): ChannelStream {
  const closed = new AbortController();
  let silence: NodeJS.Timeout | undefined;
  const endIfFrozen = async (): Promise<void> => {
    silence = undefined;
    if (!(await isRunning(closed.signal).catch(() => true))) stream.destroy();
  };
  const stream: Duplex = new Duplex({
    read: () => void rpc.resume(),
    writev(writes, done) {
      const bytes = Buffer.concat(writes.map(({ chunk }) => chunk as Buffer));
      silence ??= setTimeout(() => void endIfFrozen(), SILENCE_MS).unref();
      let hasRoom = true;
      for (let at = 0; at < bytes.length; at += LONGEST_WRITE)
        hasRoom = rpc.write(
          api.chunk({ stdin: true, data: bytes.subarray(at, at + LONGEST_WRITE) }),
        );
      if (hasRoom) done();
      else rpc.once("drain", done);
    },
    final: (done) => void rpc.end(done),
    destroy(error, done) {
      clearTimeout(silence);
      closed.abort();
      rpc.destroy();
      done(error);
    },
  });
  rpc
    .on("data", ({ data, isStderr }: Definitions.ExecChunk) => {
      clearTimeout(silence);
      silence = undefined;
      if (!isStderr && data.length > 0 && !stream.push(data)) rpc.pause();
    })
    .on("end", () => stream.once("end", () => stream.destroy()).push(null))
    .on("error", (error) => stream.destroy(error));
  return Object.assign(stream, { ref: () => rpc.hold(true), unref: () => rpc.hold(false) });
}
