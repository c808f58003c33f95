// A sandbox's variables never go to a provider under their own names: a snapshot might keep them,
// and a PATH or LD_PRELOAD would affect the provider's shell and ours.
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import * as z from "zod";
import { refused } from "../contract/results.js";
import type { Variables } from "../contract/values.js";

const PREFIX = "BEACHSIDE_ENV_";
const CIPHER = "aes-128-gcm";
/** A key seals one text only, so the nonce need not vary. */
const NONCE = Buffer.alloc(12);
const TAG_BYTES = 16;

/** Encrypted variables, which a snapshot may safely hold, and their key, which it must not. */
export interface SealedEnv {
  /** 32 hex digits, to keep outside the guest, as in a label. */
  readonly key: string;
  /** Base64. */
  readonly sealed: string;
}

/** For a provider that keeps its variables out of snapshots. Commands see the original names. */
export function prefixEnv(env: Variables): Variables {
  return Object.fromEntries(Object.entries(env).map(([name, value]) => [PREFIX + name, value]));
}

/** For a provider whose snapshots would hold the variables. Give them back in `GuestTransport.env`. */
export function sealEnv(env: Variables): SealedEnv {
  const key = randomBytes(16);
  const cipher = createCipheriv(CIPHER, key, NONCE);
  const parts = [cipher.update(JSON.stringify(env)), cipher.final(), cipher.getAuthTag()];
  return { key: key.toString("hex"), sealed: Buffer.concat(parts).toString("base64") };
}

/**
 * Undoes `sealEnv`. Throws if the text has been changed, so that no command runs without its
 * variables.
 */
export function unsealEnv({ key, sealed }: SealedEnv): Variables {
  try {
    const bytes = Buffer.from(sealed, "base64");
    const decipher = createDecipheriv(CIPHER, Buffer.from(key, "hex"), NONCE);
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
    const text = Buffer.concat([decipher.update(bytes.subarray(0, -TAG_BYTES)), decipher.final()]);
    return z.record(z.string(), z.string()).parse(JSON.parse(text.toString()));
  } catch {
    throw refused(
      "CONFLICT",
      "The sandbox's stored env has been removed or changed, so nothing was run. Its files can still be read. Create another sandbox.",
    );
  }
}
