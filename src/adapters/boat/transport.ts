import { type GuestTransport, type TransportLimits, unconfirmed } from "../../adapter.js";
import type { BoatApi } from "./api.js";
import type { BoatSandbox } from "./records.js";

const MIB = 1024 * 1024;
/** Boat takes 5 MiB inline, but from about here a second request costs less than base64 does. */
const INLINE_BYTES = MIB;
/** Boat's timer also covers its login shell. */
const STARTUP_SECONDS = 10;
const LONGEST_COMMAND_SECONDS = 600;

const limits: TransportLimits = {
  scriptBytes: 131_071,
  outputBytes: 8 * MIB,
  seconds: LONGEST_COMMAND_SECONDS - STARTUP_SECONDS,
  transferBytes: 32 * MIB,
};

export function transportFor(api: BoatApi, { id, keepsHistory }: BoatSandbox): GuestTransport {
  return {
    sandboxId: id,
    limits,
    // Nothing outside the home survives a stop.
    recordsDirectory: ".local/state/beachside",
    recordsScripts: keepsHistory,

    async run(command, seconds, call) {
      const timeoutSeconds = Math.ceil(Math.min(seconds, limits.seconds)) + STARTUP_SECONDS;
      const { stdout, timedOut } = await api.command(id, { command, timeoutSeconds }, call);
      if (timedOut) throw unconfirmed(`Boat ended a request to ${id} after ${timeoutSeconds} s.`);
      return stdout;
    },

    async upload(path, bytes, call) {
      const stored =
        bytes.length <= INLINE_BYTES
          ? await api.writeInline(id, path, bytes, call)
          : await api.writeSigned(await api.uploadUrl(id, path, call), bytes, call);
      if (stored !== bytes.length)
        throw unconfirmed(`Boat stored ${stored} of the ${bytes.length} bytes sent to ${id}.`);
    },

    download: (path, call) => api.artifact(id, path, call),
  };
}
