import { defineConfig } from "vitest/config";

const source = (path: string): string => new URL(`./src/${path}`, import.meta.url).pathname;

/** `npm run test:slow` runs these, so that `npm test` stays under ten minutes on two cores. */
const SLOW = [
  "tests/conformance/{daytona-container-older,daytona-vm-*,local-plain}.test.ts",
  "tests/evidence/{crashes,paths}.test.ts",
  "tests/fleets/*.test.ts",
  "tests/files/*.test.ts",
  "tests/live/live.test.ts",
  "tests/package/installed.test.ts",
  "tests/processes/{launch,log}.test.ts",
  "model-tests/mutation.test.ts",
  "examples/evaluation/*.test.ts",
];
const ALL = "{tests,model-tests,examples}/**/*.test.ts";
/** With neither tier named, any file can be run. */
const { TIER } = process.env;

export default defineConfig({
  resolve: {
    alias: [
      { find: /^beachside$/, replacement: decodeURI(source("index.ts")) },
      { find: "beachside/adapter/testing", replacement: decodeURI(source("adapter-testing.ts")) },
      { find: /^beachside\/(.+)$/, replacement: decodeURI(source("$1.ts")) },
    ],
  },
  test: {
    include: TIER === "slow" ? SLOW : [ALL],
    exclude: ["examples/temporal/**", "**/node_modules/**", ...(TIER === "quick" ? SLOW : [])],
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
