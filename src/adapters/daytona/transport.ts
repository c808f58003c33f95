// The toolbox: a daemon in each sandbox, reached through Daytona's proxies.
import {
  type AdapterError,
  type Call,
  type GuestTransport,
  type HttpReply,
  type HttpRequest,
  isOk,
  path,
  readJson,
  refused,
  type TransportLimits,
  unconfirmed,
} from "../../adapter.js";
import type { Account } from "./account.js";
import { toolboxFailure } from "./errors.js";
import type { Sandbox } from "./records.js";
import type { Config } from "./settings.js";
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
 * The daemon prefers zsh and bash, which read a pipe byte by byte and fork slowly. `sh` takes half
 * the time over the rest of it. Only shells known not to read ahead may hand it over.
 */
const HAND_OVER =
  "case $-:${ZSH_VERSION-}:${BASH_VERSION-} in *s*:5.9*: | *s*::?*) exec /bin/sh ;; esac\n";

/** The daemon discards all output at its timeout, so that is only a backstop to the script's own. */
const GRACE_SECONDS = 10;
/** A proxy turns a request away well within this, unless it first passed it on. */
const PROMPT_REFUSAL_MS = 3000;
/** Exact, because other hosts of Daytona's serve previews, whose content is anyone's. */
const CLOUD_PROXY = /^https:\/\/proxy\.[a-z0-9-]+\.daytona\.io$/;

/** The toolbox's address comes in a reply and is sent the key, so it is not taken on trust. */
export function trustedToolbox(
  address: string,
  { endpoint, trustedOrigins }: Pick<Config, "endpoint" | "trustedOrigins">,
): string {
  if (!URL.canParse(address))
    throw refused("UNAVAILABLE", "Daytona gave no usable address for this sandbox's toolbox.");
  const { origin, pathname } = new URL(address);
  if (CLOUD_PROXY.test(origin) || [new URL(endpoint).origin, ...trustedOrigins].includes(origin))
    return origin + pathname.replace(/\/$/, "");
  throw refused(
    "FORBIDDEN",
    `This sandbox's toolbox is at ${origin}, which is not trusted with the API key. If it is yours, add it to trustedOrigins.`,
  );
}

export function toolboxTransport(
  { api, config }: Account,
  { id, native, mounts }: Sandbox,
): GuestTransport {
  let base: string | undefined;

  async function send(
    route: string,
    request: Omit<HttpRequest, "what" | "url">,
    call: Call,
  ): Promise<HttpReply> {
    base ??= trustedToolbox(native.toolboxProxyUrl ?? "", config) + path`/${id}`;
    const what = `Daytona's ${request.method} ${route}`;
    const reply = await api.sendTo({ ...request, what, url: base + route }, call);
    if (!isOk(reply)) throw toolboxFailure(reply);
    return reply;
  }

  return {
    sandboxId: id,
    limits,
    objectMounts: mounts?.map((mount) => mount.path),

    async run(script, seconds, call) {
      const command = HAND_OVER + script;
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
      const reply = await send("/process/execute", request, call).catch((error: AdapterError) => {
        // A hop that gathers the body and declares its length would make it replayable after all.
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
      await send("/files/bulk-upload", { method: "POST", body: { form } }, call);
    },

    async download(file, call) {
      const query = { path: file };
      const maxBytes = limits.transferBytes;
      return (await send("/files/download", { method: "GET", query, maxBytes }, call)).body;
    },
  };
}
