import { defineConfig } from "vitest/config";

const source = (path: string): string => new URL(`./src/${path}`, import.meta.url).pathname;

export default defineConfig({
  resolve: {
    alias: [
      { find: /^beachside$/, replacement: decodeURI(source("index.ts")) },
      { find: "beachside/adapter/testing", replacement: decodeURI(source("adapter-testing.ts")) },
      { find: /^beachside\/(.+)$/, replacement: decodeURI(source("$1.ts")) },
    ],
  },
  test: {
    include: ["tests/**/*.test.ts", "model-tests/**/*.test.ts", "examples/**/*.test.ts"],
    exclude: ["examples/temporal/**", "**/node_modules/**"],
    globalSetup: "./tests/support/global-setup.ts",
    setupFiles: "./tests/support/setup.ts",
    // Loading the package afresh for each file would take longer than most files' tests.
    isolate: false,
    // Generous, because they only catch hangs: no test asserts on speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Most tests wait on sandboxes rather than compute, so more workers than cores pays.
    maxWorkers: 4,
  },
});
