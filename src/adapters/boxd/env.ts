// A machine's variables lie sealed on its disk. The key is in a label, which a restore replaces.
import { createHash } from "node:crypto";
import {
  type Call,
  sealEnv,
  unconfirmed,
  unsealEnv,
  type Variables,
  type GuestTransport,
} from "../../adapter.js";

/** Where release 0.1 kept the variables, unencrypted. Relative to the home. */
export const PLAIN_ENV_FILE = ".beachside/env";

/**
 * Named for its key, so that clients racing to set up one machine do not overwrite each other's
 * file.
 */
function fileFor(key: string): string {
  return `/var/tmp/.beachside-env-${createHash("sha256").update(key).digest("hex").slice(0, 16)}`;
}

/** Stores the variables encrypted, and returns the key. */
export async function storeEnv(guest: GuestTransport, env: Variables, call: Call): Promise<string> {
  const { key, sealed } = sealEnv(env);
  await guest.upload(fileFor(key), Buffer.from(sealed), call);
  return key;
}

export async function loadEnv(guest: GuestTransport, key: string, call: Call): Promise<Variables> {
  const bytes = await guest.download(fileFor(key), call).catch((error: { reason?: string }) => {
    if (error.reason !== "ENOENT") throw error;
    return [];
  });
  return unsealEnv({ key, sealed: Buffer.from(bytes).toString() });
}

/** Removes the source's variables, which a snapshot by release 0.1 holds. */
export async function removePlainEnv(guest: GuestTransport, call: Call): Promise<void> {
  const printed = await guest.run(`rm -f ~/${PLAIN_ENV_FILE}; echo removed`, 0, call);
  if (!printed.includes("removed")) throw unconfirmed("boxd ended a set-up command early.");
}
