import type { BoundAdapter } from "../contract/adapter.js";
import { type Check, refusal } from "./conformance/check.js";
import { commands } from "./conformance/commands.js";
import { fanOut } from "./conformance/fan-out.js";
import { files } from "./conformance/files.js";
import { lifecycle } from "./conformance/lifecycle.js";
import { processes } from "./conformance/processes.js";
import { sessions } from "./conformance/sessions.js";
import { storage } from "./conformance/storage.js";
import { workspace } from "./conformance/workspace.js";
import { Rig, type SuiteOptions, suiteOptions } from "./rig.js";
import { afterAll, beforeAll, describe, test } from "./vitest.js";

function verify(rig: Rig, { needs = [], needsPython, run }: Check): Promise<void> {
  const { without = [] } = rig.settings;
  const offered = needs.every((need) => rig.offers.supports[need] && !without.includes(need));
  const lacksPython = needsPython && without.includes("processes");
  return offered && !lacksPython ? run(rig) : refusal(run(rig), "UNSUPPORTED");
}

/**
 * Registers the conformance tests with vitest. For each capability, they check either its behaviour
 * or its clean `UNSUPPORTED`. They make real resources, and remove them even when a test fails.
 */
export function adapterSuite(adapter: BoundAdapter | SuiteOptions): void {
  const options = suiteOptions(adapter);
  const timeout = (options.timeoutSeconds ?? 600) * 1000;
  describe(options.name, () => {
    let rig: Rig;
    beforeAll(async () => void (rig = await Rig.open(options)), timeout);
    afterAll(() => (rig as Rig | undefined)?.[Symbol.asyncDispose](), timeout);

    const group = (title: string, checks: readonly Check[], concurrent: boolean): unknown =>
      describe(title, { concurrent, timeout }, () => {
        for (const check of checks) test(check.title, () => verify(rig, check));
      });
    // These share one sandbox. The rest make their own, in turn, to stay within a small quota.
    group(
      "commands, files and processes",
      [...commands, ...processes, ...sessions, ...files, ...workspace],
      true,
    );
    if (options.guestOnly) return;
    group("lifecycle", lifecycle, false);
    group("storage", storage, false);
    group("fanning out", fanOut, false);
  });
}
