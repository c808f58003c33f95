// A container's snapshot keeps its variables and loses its labels. So a sandbox's env goes into its
// variables sealed, and the key into a label.
import { type Labels, sealEnv, unsealEnv, type Variables } from "../../adapter.js";
import { OwnLabel, type Sandbox } from "./records.js";
import { SEALED_PREFIX } from "./wire.js";

/** Linux holds one variable to 128 KiB. */
const PIECES = /.{1,100000}/g;

/** What a create sends for these variables. */
export function sealed(env: Variables): { env: Variables; labels: Labels } {
  if (Object.keys(env).length === 0) return { env: {}, labels: {} };
  const { key, sealed: text } = sealEnv(env);
  const pieces = [...text.matchAll(PIECES)].map(
    ([piece], index) => [SEALED_PREFIX + index, piece] as const,
  );
  return { env: Object.fromEntries(pieces), labels: { [OwnLabel.envKey]: key } };
}

export function envOf({ labels, native }: Sandbox): Variables {
  const key = labels[OwnLabel.envKey];
  return key === undefined ? {} : unsealEnv({ key, sealed: native.env?.join("") ?? "" });
}

/** A line of shell that keeps the sealed text, a snapshot's included, from being passed on to commands. */
export function unsetSealed({ native }: Sandbox): string {
  const length = Math.max(1, native.env?.length ?? 0);
  return `unset ${Array.from({ length }, (_, index) => SEALED_PREFIX + index).join(" ")}\n`;
}
