import { defineConfig } from "vitest/config";
import base from "../../vitest.config.js";

export default defineConfig({
  resolve: base.resolve,
  test: {
    globalSetup: base.test?.globalSetup,
    include: ["tests/live/accounts.live.ts"],
    reporters: "verbose",
  },
});
