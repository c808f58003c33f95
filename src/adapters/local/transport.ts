import type { Call } from "../../contract/call.js";
import { refused, unconfirmed } from "../../contract/results.js";
import { hasErrno } from "../../host/index.js";
import type { GuestTransport } from "../../guest/transport.js";
import { refusalFor } from "./errors.js";
import { untilFree } from "./lock.js";
import { Entry, type LocalSandbox } from "./sandbox.js";

const MIB = 2 ** 20;
const LIMITS = {
  scriptBytes: 120_000,
  outputBytes: 32 * MIB,
  seconds: 600,
  transferBytes: 32 * MIB,
};

/** Everything happens inside the guest, as its user, so no path can lead to the host. */
export function transportTo(sandbox: LocalSandbox): GuestTransport {
  const machine = sandbox.machine();

  async function inside<Result>({ signal }: Call, work: () => Promise<Result>): Promise<Result> {
    // Another client's snapshot freezes the guest for a moment.
    await untilFree(sandbox.lock, signal);
    try {
      return await work();
    } catch (error) {
      if (signal.aborted) throw error;
      if (hasErrno(error, "ESRCH"))
        throw refused("UNAVAILABLE", `Sandbox ${sandbox.id} is not running.`);
      const { syscall, message } = error as NodeJS.ErrnoException;
      if (syscall?.startsWith("spawn")) throw refusalFor(`enter sandbox ${sandbox.id}`, error);
      throw hasErrno(error, "ENOSPC")
        ? refused("CAPACITY", message, { reason: "ENOSPC" })
        : unconfirmed(message);
    }
  }

  return {
    sandboxId: sandbox.id,
    limits: LIMITS,
    // The home is two levels down both inside a guest and in a sandbox's directory.
    envFile: `../..${Entry.env}`,
    recordsDirectory: sandbox.recordsDirectory(),

    // On standard input, because other users of the host can read a command line.
    run: (script, _seconds, call) =>
      inside(call, async () => {
        const options = { stdin: script, signal: call.signal, maxBytes: LIMITS.outputBytes };
        return (await machine.run(["/bin/sh"], options)).stdout.toString("latin1");
      }),
    channel: {
      over: "stdio",
      open: (script, call) => inside(call, () => machine.open(script, { closesWhenFrozen: true })),
    },
    // Owner-only, because without isolation scratch files are in the host's own /tmp.
    upload: (path, bytes, call) =>
      inside(call, () => machine.writeFile(path, bytes, { secret: true, signal: call.signal })),
    download: (path, call) =>
      inside(call, () =>
        machine.readFile(path, { signal: call.signal, maxBytes: LIMITS.transferBytes }),
      ),
  };
}
