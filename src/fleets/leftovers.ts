// What a killed client leaves where the provider has no timer that deletes it. It is marked when it is
// made, and a later client that makes the same kind of call removes it.
import PQueue from "p-queue";
import { randomSubmission } from "../actors/identity.js";
import { ignore } from "../actors/notify.js";
import type { Runtime } from "../actors/runtime.js";
import { SandboxActor, sandboxStateOf } from "../actors/sandbox.js";
import { StoredActor, storedPort } from "../actors/stored.js";
import { Label } from "../contract/labels.js";
import type { SandboxRecord } from "../contract/session.js";
import type { Labels } from "../contract/values.js";
import { everySandbox } from "./listing.js";
import { scrap, scrapStored } from "./scrap.js";

/** Far longer than a fork takes, or than a living pool goes without a running sandbox. */
const ABANDONED_MS = 86_400_000;
const MINUTE_MS = 60_000;
const MOST_PAGES = 50;
const REMOVALS_AT_ONCE = 16;
/** Few providers keep labels on snapshots, so this and the date go in the submission, which names it. */
const MARK = "f02cf02c";
const MARKED = new RegExp(`${MARK}([0-9a-f]{7})[0-9a-f]{9}`);

/** Runs in the background, once for each client. What it cannot remove is left for the next. */
function oncePerClient(sweep: (runtime: Runtime) => Promise<unknown>): (runtime: Runtime) => void {
  const swept = new WeakSet<Runtime>();
  return (runtime) => {
    if (!swept.has(runtime)) runtime.cleanUp(() => sweep(runtime));
    swept.add(runtime);
  };
}

export function forkSubmission(): string {
  const minute = Math.floor(Date.now() / MINUTE_MS);
  const prefix = MARK + minute.toString(16).padStart(7, "0");
  return prefix + randomSubmission().slice(prefix.length);
}

export const sweepForkSnapshots = oncePerClient(async (runtime) => {
  const before = Date.now() - ABANDONED_MS;
  const port = storedPort(runtime, "snapshot");
  const briefly = { patienceSeconds: 0 };
  const abandoned = new Set<string>();
  // The whole list comes first: deleting while paging would shift the pages.
  let cursor: string | undefined;
  for (let pages = 0; pages === 0 || (cursor && pages < MOST_PAGES); pages += 1) {
    const request = { limit: 100, cursor };
    const page = await runtime.caller.read((call) => port.list(request, call), briefly);
    for (const { id, name = "" } of page.items) {
      const [submission, minute = ""] = MARKED.exec(`${id} ${name}`) ?? [];
      if (submission && Number.parseInt(minute, 16) * MINUTE_MS < before) abandoned.add(submission);
    }
    cursor = page.nextCursor;
  }
  for (const submission of abandoned) {
    // Someone's own snapshot may have a name that only contains the submission.
    const found = await StoredActor.find(runtime, "snapshot", submission, briefly);
    if (found) await scrapStored(found).catch(ignore);
  }
});

/** A group's sandboxes go only once all of them have been suspended for a day. */
const sweepGroups = oncePerClient(async (runtime) => {
  const before = runtime.settings.clock.now() - ABANDONED_MS;
  const records: SandboxRecord[] = [];
  for await (const record of everySandbox(runtime, { [Label.grouped]: "1" })) records.push(record);
  const isStale = (record: SandboxRecord): boolean =>
    ["paused", "archived"].includes(sandboxStateOf(runtime, record)) &&
    Date.parse(record.suspendedAt ?? "") < before;
  const groupOf = ({ labels }: SandboxRecord): unknown => labels[Label.group];
  const living = new Set(records.filter((record) => !isStale(record)).map(groupOf));
  const remove = async ({ id }: SandboxRecord): Promise<void> => {
    const sandbox = SandboxActor.for(runtime, id);
    // The list may lag behind a resume.
    const { record } = await sandbox.refresh();
    if (record && isStale(record)) await scrap(sandbox);
  };
  const abandoned = records.filter((record) => !living.has(groupOf(record)));
  const removals = abandoned.map((record) => () => remove(record).catch(ignore));
  await new PQueue({ concurrency: REMOVALS_AT_ONCE }).addAll(removals);
});

/** The labels for a pool, a map or a builder, where a lifetime ends in a suspension. It also sweeps old ones. */
export function beginGroup(runtime: Runtime, group = randomSubmission()): Labels {
  const { labels, expiry } = runtime.declares;
  if (!labels || !expiry || expiry === "deleted") return {};
  sweepGroups(runtime);
  return { [Label.grouped]: "1", [Label.group]: group };
}
