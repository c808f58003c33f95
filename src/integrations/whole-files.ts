// Agent frameworks move whole files, and know nothing of the size at which streaming begins.
import type { SandboxHandle } from "../api/sandbox/handle.js";
import { BeachsideError } from "../contract/errors.js";
import { plainBytes } from "../contract/output.js";

const MiB = 1024 * 1024;
const ONE_WRITE_BYTES = 16 * MiB;
const MOST_READ_BYTES = 256 * MiB;

/** Replaces what is there, and makes missing parent directories. */
export const REPLACE = { overwrite: true, parents: true } as const;

export async function readWhole(
  box: SandboxHandle,
  path: string,
  signal?: AbortSignal,
): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of box.readFileStream(path, { signal })) {
    size += chunk.length;
    if (size > MOST_READ_BYTES) {
      throw new BeachsideError(
        "OUTPUT_CAPACITY",
        `${JSON.stringify(path)} is over 256 MiB. Read it as a stream, or take part of it with a command.`,
        { effect: "none", reason: "EFBIG" },
      );
    }
    chunks.push(chunk);
  }
  return plainBytes(Buffer.concat(chunks));
}

export async function writeWhole(
  box: SandboxHandle,
  path: string,
  bytes: Uint8Array,
  signal?: AbortSignal,
): Promise<void> {
  if (bytes.length > ONE_WRITE_BYTES)
    await box.writeFileStream(path, [bytes], { ...REPLACE, signal });
  else await box.writeFile(path, bytes, { ...REPLACE, maxBytes: ONE_WRITE_BYTES, signal });
}
