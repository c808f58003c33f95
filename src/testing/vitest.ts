import { importPeer, requireVersion } from "../contract/peers.js";

// The one top-level await in the package. vitest cannot be loaded by `require` either.
await requireVersion(
  "--save-dev vitest@4",
  "4.0.0",
  () => import("vitest/package.json", { with: { type: "json" } }),
);

export const { afterAll, beforeAll, describe, expect, test } = await importPeer(
  "--save-dev vitest",
  () => import("vitest"),
);
