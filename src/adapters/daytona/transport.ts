import {
  type AdapterError,
  type GuestTransport,
  readJson,
  type TransportLimits,
  unconfirmed,
} from "../../adapter.js";
import { envOf, unsetSealed } from "./env.js";
import type { Sandbox } from "./records.js";
import type { Toolbox } from "./toolbox.js";
import { replies } from "./wire.js";

const MiB = 1024 * 1024;

const limits: TransportLimits = {
  // The daemon pipes a script to the shell, which may read it a byte at a time.
  scriptBytes: 128 * 1024,
  outputBytes: 4 * MiB,
  // No limit on a silent request is published. This keeps each wait under the minute that is usual.
  seconds: 70,
  transferBytes: 16 * MiB,
};

/**
 * The daemon runs scripts with zsh or bash, which read a pipe byte by byte and fork slowly. `sh`
 * runs the rest of the script in half the time. Only shells known not to read ahead can `exec` it
 * safely.
 */
const HAND_OVER =
  "case $-:${ZSH_VERSION-}:${BASH_VERSION-} in *s*:5.9*: | *s*::?*) exec /bin/sh ;; esac\n";

/** The daemon discards all output at its timeout, so that is only a backstop to the script's own. */
const GRACE_SECONDS = 10;
/** A refusal that takes longer than this may have come after the proxy passed the request on. */
const PROMPT_REFUSAL_MS = 3000;

export function toolboxTransport(toolbox: Toolbox, sandbox: Sandbox): GuestTransport {
  const { id, mounts } = sandbox;
  return {
    sandboxId: id,
    limits,
    env: async () => envOf(sandbox),
    channel: { over: "websocket", open: (port, call) => toolbox.openPort(port, call) },
    objectMounts: mounts?.map((mount) => mount.path),

    async run(script, seconds, call) {
      const command = HAND_OVER + unsetSealed(sandbox) + script;
      const request = {
        method: "POST",
        // When a stop cuts a command off, the proxies resend a body of declared length. The copy
        // would be refused, and that would read as proof that nothing ran.
        body: { json: { command, timeout: Math.ceil(seconds) + GRACE_SECONDS }, chunked: true },
        holdSeconds: seconds,
        // JSON doubles each newline and quote.
        maxBytes: 2 * limits.outputBytes + MiB,
      } as const;
      const sentAt = performance.now();
      const reply = await toolbox
        .send("/process/execute", request, call)
        .catch((error: AdapterError) => {
          // A proxy that buffers the body could still resend it, so a late refusal proves nothing.
          const late = performance.now() - sentAt > PROMPT_REFUSAL_MS;
          throw late && error.effect === "none" && !error.retryable
            ? unconfirmed(error.message)
            : error;
        });
      return readJson(reply, replies.command).result;
    },

    // The one upload route that every version of the toolbox has.
    async upload(file, bytes, call) {
      const form = { "files[0].path": file, "files[0].file": bytes };
      await toolbox.send("/files/bulk-upload", { method: "POST", body: { form } }, call);
    },

    async download(file, call) {
      const query = { path: file };
      const maxBytes = limits.transferBytes;
      return (await toolbox.send("/files/download", { method: "GET", query, maxBytes }, call)).body;
    },
  };
}
