import {
  type Call,
  type GuestTransport,
  type HttpReply,
  refused,
  type TransportLimits,
  unconfirmed,
  unsealEnv,
  type Variables,
} from "../../adapter.js";
import { openChannel } from "./channel.js";
import { frame, ProcessReader, STREAM_HEADERS } from "./connect-rpc.js";
import { ENV_KEY_VARIABLE } from "./create.js";
import type { Envd } from "./envd.js";
import { OwnLabel, type Sandbox } from "./records.js";

const MiB = 1024 * 1024;
const RAW_UPLOADS_SINCE = "0.5.7";
/** envd's time limit is only a backstop to the script's own. */
const GRACE_SECONDS = 10;
const BRIEF_SECONDS = 20;

const limits: TransportLimits = {
  // The script is one variable, which Linux holds to 128 KiB.
  scriptBytes: 128_000,
  outputBytes: 16 * MiB,
  // Keep-alive events hold a silent stream open.
  seconds: 600,
  transferBytes: 16 * MiB,
};

/** A login shell, as in E2B's own SDK. The script is in a variable, which no process list shows. */
function startOf(script: string, stdin: boolean): object {
  const args = ["-l", "-c", 'eval "unset bs_script; $bs_script"'];
  return { process: { cmd: "/bin/sh", args, envs: { bs_script: script } }, stdin };
}

async function run(envd: Envd, script: string, seconds: number, call: Call): Promise<string> {
  const limitMs = (Math.ceil(seconds) + GRACE_SECONDS) * 1000;
  const request = {
    method: "POST",
    headers: { ...STREAM_HEADERS, "connect-timeout-ms": String(limitMs) },
    body: { bytes: frame(startOf(script, false)) },
    holdSeconds: seconds,
    maxBytes: 2 * limits.outputBytes,
  } as const;
  const { body, what } = await envd.send("/process.Process/Start", request, call);
  const reader = new ProcessReader();
  const output = Buffer.concat([...reader.read(body)]);
  if (reader.isWhole) return output.toString("latin1");
  throw unconfirmed(`The reply to ${what} was cut short.`);
}

async function envOf(envd: Envd, sealed: string, call: Call): Promise<Variables> {
  // Reading changes nothing, so a command that is held up by a lost reply here has not run.
  const output = await run(envd, `echo "<key $${ENV_KEY_VARIABLE}>"`, BRIEF_SECONDS, call).catch(
    (error: Error & { effect?: string }) =>
      error.effect === "unknown" ? "" : Promise.reject(error),
  );
  const [, key] = /<key (.*)>/.exec(output) ?? [];
  if (key !== undefined) return unsealEnv({ key, sealed });
  throw refused("UNAVAILABLE", "The sandbox's env could not be read.", { retryable: true });
}

export function transportFor(envd: Envd, { id, labels }: Sandbox): GuestTransport {
  const sealed = labels[OwnLabel.env];
  const get = (path: string, headers: Variables, call: Call): Promise<HttpReply> =>
    envd.send(
      "/files",
      { method: "GET", query: { path }, headers, maxBytes: limits.transferBytes },
      call,
    );
  return {
    sandboxId: id,
    limits,
    run: (script, seconds, call) => run(envd, script, seconds, call),
    channel: {
      over: "stdio",
      open: (script, call) => openChannel(envd, startOf(script, true), call),
    },
    env: sealed ? (call) => envOf(envd, sealed, call) : undefined,

    async upload(path, bytes, call) {
      const body = envd.isAtLeast(RAW_UPLOADS_SINCE) ? { bytes } : { form: { file: bytes } };
      await envd.send("/files", { method: "POST", query: { path }, body }, call);
    },

    download: async (path, call) => (await get(path, {}, call)).body,

    async downloadRange(path, offset, length, call) {
      const reply = await get(path, { range: `bytes=${offset}-${offset + length - 1}` }, call);
      return reply.chunks ?? [reply.body];
    },
  };
}
