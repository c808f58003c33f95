// Moves a directory as one tar archive, which waits in a claim's directory while it travels.
import type { Call } from "../../contract/call.js";
import { CLAIMS } from "../claims.js";
import { invoke, quote } from "../quote.js";
import { repeatable } from "../retry.js";
import { randomId, tidy } from "../script.js";
import type { GuestTransport } from "../transport.js";
import { named } from "./errors.js";
import { readStream } from "./read.js";
import { ask, change, LONG_SECONDS, python, refuseObjectMount } from "./scripts.js";
import { stage } from "./stage.js";

export async function extract(
  transport: GuestTransport,
  path: string,
  archive: AsyncIterable<Uint8Array>,
  overwrite: boolean,
  call: Call,
): Promise<void> {
  const attempt = {
    action: `upload a directory to ${named(path)}`,
    hints: {
      EEXIST: "That is, one of its files does. Pass { overwrite: true } to replace them.",
      EISDIR: "That is, a directory stands where one of its files would go. Remove it first.",
    },
  };
  const check = `${refuseObjectMount(transport, path)}command -v python3 >/dev/null || bs_fail python`;
  const { id } = await stage(transport, archive, { ...attempt, check }, call);
  const body = `bs_try ${python("tree", "unpack", quote(path), '"$bs_dir/staged"', String(overwrite))}`;
  await change(transport, { ...attempt, body, id, seconds: LONG_SECONDS }, call);
}

export async function* archive(
  transport: GuestTransport,
  path: string,
  call: Call,
): AsyncGenerator<Uint8Array> {
  const id = randomId();
  // Each try packs under a name of its own, so that a replay cannot change an archive being read.
  const body = [
    `${CLAIMS}${invoke("bs_prepare", id)} || bs_fail home`,
    `bs_try ${python("tree", "pack", quote(path), '"$bs_dir/$$.tar"')}`,
    'bs_answer ok "${bs_dir#"$bs_home"/}/$$.tar"',
  ].join("\n");
  const script = { action: `download ${named(path)}`, body, seconds: LONG_SECONDS };
  try {
    const { words } = await repeatable(() => ask(transport, script, call), call);
    yield* readStream(transport, words[1] ?? "", call);
  } finally {
    await tidy(transport, `rm -rf "$bs_root/claims/${id}"`, call);
  }
}
