import { PassThrough, type Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { GuestProcess } from "../../host/index.js";
import type { Cloud } from "./cloud.js";
import { type ReplyOf, type RequestOf, Status } from "./protocol.js";

const SILENCE_MS = 30 * 60_000;
const KILL_GRACE_MS = 2000;

type Frame = ReplyOf<"exec">;

/** Ends when both streams have, so a background child that holds one holds the call open. */
function outputOf({ stdout, stderr }: GuestProcess): Readable {
  const frames = new PassThrough({ objectMode: true });
  const forward = (source: Readable, isStderr: boolean): Promise<void> =>
    pipeline(
      source,
      async function* (chunks: AsyncIterable<Uint8Array>) {
        for await (const data of chunks) yield { data, isStderr };
      },
      frames,
      { end: false },
    );
  void Promise.allSettled([forward(stdout, false), forward(stderr, true)]).then(() => frames.end());
  return frames;
}

async function feed(
  child: GuestProcess,
  frames: AsyncIterable<RequestOf<"exec">>,
  onFrame: () => Promise<unknown>,
): Promise<void> {
  for await (const { stdin, data } of frames) {
    await onFrame();
    if (stdin) await new Promise((written) => child.stdin.write(data, written));
  }
}

/** There is no start acknowledgement, process id or way to reattach: only output, then a code. */
export function serveExec({ rpc, kit, fleet, switches }: Cloud): void {
  rpc.stream("exec", "exec", async function* ({ vmId, command, tty }, { rest, onCancel }) {
    if (tty) throw new Status("UNIMPLEMENTED", "the simulator has no native terminals");
    const vm = fleet.get(vmId);
    const guest = await vm.reach({ wakes: switches.execWakes });
    const child = await guest.spawn(["/bin/sh", "-c", command]);
    const output = outputOf(child);

    let ended = false;
    const terminate = (): void => {
      if (ended) return;
      child.kill("SIGTERM");
      kit.clock.after(KILL_GRACE_MS, () => (ended ? undefined : child.kill()));
    };
    if (switches.cancelKills) onCancel(terminate);
    feed(child, rest, () => vm.notice())
      .then(() => switches.halfCloseKills && terminate())
      .catch(() => {})
      .finally(() => child.stdin.end());

    const awaitSilence = (): (() => void) =>
      kit.clock.after(SILENCE_MS, () => {
        terminate();
        output.destroy(new Status("UNAVAILABLE", "the stream was idle for too long"));
      });
    let stopWaiting = awaitSilence();
    try {
      for await (const frame of output as AsyncIterable<Frame>) {
        stopWaiting();
        stopWaiting = awaitSilence();
        vm.touch();
        yield frame;
      }
    } finally {
      stopWaiting();
    }
    const exitCode = await child.exited;
    ended = true;
    yield { exitCode };
  });
}
