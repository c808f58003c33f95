// Writes the support table, from what each adapter declares, between the markers in the README.
// With --check it only compares.
import { readFileSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { type Capabilities, capabilitiesOf, type Feature } from "../src/api/capabilities.js";
import { boatAdapter } from "../src/boat.js";
import { boxdAdapter } from "../src/boxd.js";
import { Preserve } from "../src/contract/values.js";
import { daytonaAdapter } from "../src/daytona.js";
import { dockerAdapter } from "../src/docker.js";
import { e2bAdapter } from "../src/e2b.js";
import { localAdapter } from "../src/local.js";

const PAGE = "README.md";
const MARKED = /(<!-- support -->)[\s\S]*?(<!-- \/support -->)/;
const PROVIDERS = {
  Daytona: daytonaAdapter,
  Boat: boatAdapter,
  boxd: boxdAdapter,
  E2B: e2bAdapter,
  Docker: dockerAdapter,
  Local: localAdapter,
};

type Row = (offers: Capabilities) => readonly string[];

/** The words of the features that are supported. */
const those =
  (words: Partial<Record<Feature, string>>): Row =>
  ({ supports }) =>
    Object.entries(words).flatMap(([feature, word]) => (supports[feature as Feature] ? word : []));

const kept = (choices: readonly Preserve[]): string[] =>
  choices.map((choice) => (choice === Preserve.FILESYSTEM ? "disk" : "memory")).sort();

const ROWS: Record<string, Row> = {
  "Commands and files": () => ["yes"],
  "Processes and terminals": those({ processes: "yes" }),
  Labels: those({ labels: "yes" }),
  "Sandbox-wide env": those({ env: "yes" }),
  "`getOrCreate`": ({ getOrCreate }) => [getOrCreate],
  "At the end of its lifetime": ({ expiry }) => [expiry],
  "Suspension keeps": ({ suspension }) => kept(suspension),
  "Snapshots keep": ({ snapshots }) => kept(snapshots),
  Volumes: those({ volumes: "yes", durableVolumes: "durable" }),
  "Mount options": those({
    readOnlyMounts: "read-only",
    mountSubpaths: "subpath",
    mountsAtRestore: "at restore",
  }),
  Images: those({
    preparedImages: "prepared",
    ociImages: "OCI",
    imageManagement: "builds",
    dockerfiles: "Dockerfiles",
  }),
  Networks: ({ networks }) => networks.toSorted(),
  "Allow lists": those({ allowLists: "yes" }),
  "`forwardPort`": those({ forwards: "yes" }),
  Previews: ({ previews }) => previews,
};

const columns = Object.values(PROVIDERS).map(({ name, declares }) =>
  capabilitiesOf({ provider: name, scope: {} }, declares),
);
const table = [
  ["", ...Object.keys(PROVIDERS)],
  ["---", ...columns.map(() => "---")],
  ...Object.entries(ROWS).map(([title, row]) => [
    title,
    ...columns.map((offers) => row(offers).join(", ") || "no"),
  ]),
]
  .map((cells) => `| ${cells.join(" | ")} |`)
  .join("\n");

const { values } = parseArgs({ options: { check: { type: "boolean" } } });
const before = readFileSync(PAGE, "utf8").replaceAll("\r\n", "\n");
const after = before.replace(MARKED, `$1\n${table}\n$2`);
if (!values.check) writeFileSync(PAGE, after);
else if (after !== before) {
  console.error(`The support table in ${PAGE} is out of date.\nRun: npm run support-table`);
  process.exitCode = 1;
}
