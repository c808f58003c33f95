// `npm run test:live`: the conformance suite against each real account whose key is set. It makes
// resources that cost money, so its name keeps it out of `npm test`.
import { Preserve } from "beachside";
import { adapterSuite, type SuiteOptions } from "beachside/adapter/testing";
import { boat } from "beachside/boat";
import { boxd } from "beachside/boxd";
import { e2b } from "beachside/e2b";
import { daytona } from "beachside/daytona";
import { expect, onTestFinished, test } from "vitest";
import { Rig } from "../../src/testing/rig.js";

interface Account extends SuiteOptions {
  /** The variables that turn it on. */
  readonly needs: readonly string[];
  readonly capturesMemory?: boolean;
}

const TEN_MINUTES = 600_000;

/** CI systems give a secret that is not set as an empty string. */
const setting = (name: string) => process.env[name]?.trim() || undefined;

const access = (provider: string) => ({
  apiKey: setting(`${provider}_API_KEY`)!,
  endpoint: setting(`${provider}_ENDPOINT`),
});

const onDaytona = (image: string) =>
  daytona({ ...access("DAYTONA"), target: setting("DAYTONA_TARGET") ?? "us", image });

const accounts: readonly Account[] = [
  {
    name: "Daytona container",
    needs: ["DAYTONA_API_KEY"],
    connect: () => onDaytona(setting("DAYTONA_IMAGE") ?? "daytona-small"),
  },
  {
    name: "Daytona VM",
    needs: ["DAYTONA_API_KEY", "DAYTONA_VM_IMAGE"],
    connect: () => onDaytona(setting("DAYTONA_VM_IMAGE")!),
    without: ["mountsAtRestore"],
    capturesMemory: true,
  },
  {
    name: "Boat",
    needs: ["BOAT_API_KEY"],
    connect: () => boat({ ...access("BOAT"), network: "internet" }),
  },
  {
    name: "boxd",
    needs: ["BOXD_API_KEY"],
    connect: () => boxd({ ...access("BOXD"), org: setting("BOXD_ORG")!, network: "internet" }),
    capturesMemory: true,
  },
  { name: "E2B", needs: ["E2B_API_KEY"], connect: () => e2b(access("E2B")), capturesMemory: true },
];

const chosen = accounts.filter(({ needs }) => needs.every(setting));
if (chosen.length === 0) {
  throw new Error(
    "No account to test. Set DAYTONA_API_KEY, BOAT_API_KEY, BOXD_API_KEY or E2B_API_KEY.",
  );
}

for (const account of chosen) adapterSuite(account);

// No simulator can copy memory, so only a real account passes this.
test.for(chosen.filter(({ capturesMemory }) => capturesMemory))(
  "$name resumes the processes of a memory snapshot",
  { timeout: TEN_MINUTES },
  async (account) => {
    const rig = await Rig.open(account);
    onTestFinished(() => rig[Symbol.asyncDispose](), TEN_MINUTES);
    const source = await rig.create();
    const script = "sleep 3600 >/dev/null 2>&1 & printf $!";
    const pid = (await source.exec(["sh", "-c", script])).stdoutText();
    const taken = await rig.own(source.snapshot({ preserve: Preserve.FILESYSTEM_AND_MEMORY }));
    const copy = await rig.own(taken.snapshot.restore(rig.input()));
    const found = await copy.exec(["cat", `/proc/${pid}/cmdline`], { check: false });
    expect(found.stdoutText(), "the captured process").toBe("sleep\u00003600\u0000");
  },
);
