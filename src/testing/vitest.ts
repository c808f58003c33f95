import { importPeer } from "../contract/peers.js";

// The one top-level await in the package. vitest cannot be loaded by `require` either.
export const { afterAll, beforeAll, describe, expect, test } = await importPeer(
  "--save-dev vitest",
  () => import("vitest"),
);
