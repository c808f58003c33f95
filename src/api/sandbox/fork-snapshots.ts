// No provider deletes a snapshot on a timer, and few keep labels. So a fork's snapshot carries a mark
// and its date in its submission, which names it, and a later fork removes one that was left behind.
import { randomSubmission } from "../../actors/identity.js";
import { ignore } from "../../actors/notify.js";
import type { Runtime } from "../../actors/runtime.js";
import { storedPort } from "../../actors/stored.js";
import type { Call } from "../../contract/call.js";
import type { Context } from "../context.js";
import { scrapStored } from "./scrap.js";

const MARK = "f02cf02c";
const MARKED = new RegExp(`${MARK}([0-9a-f]{7})[0-9a-f]{9}`);
const MINUTE_MS = 60_000;
/** Far longer than a fork takes. */
const ABANDONED_MS = 86_400_000;
const MOST_PAGES = 50;

const swept = new WeakSet<Runtime>();

export function forkSubmission(): string {
  const minute = Math.floor(Date.now() / MINUTE_MS);
  const prefix = MARK + minute.toString(16).padStart(7, "0");
  return prefix + randomSubmission().slice(prefix.length);
}

/** Once for each client. What it cannot remove is left for the next. */
export async function sweepForkSnapshots(context: Context): Promise<void> {
  const { runtime } = context;
  if (swept.has(runtime)) return;
  swept.add(runtime);
  const before = Date.now() - ABANDONED_MS;
  const port = storedPort(runtime, "snapshot");
  const read = <T>(work: (call: Call) => Promise<T>): Promise<T> =>
    runtime.caller.read(work, { patienceSeconds: 0 });
  const abandoned = new Set<string>();
  // The whole list comes first: deleting while paging would shift the pages.
  let cursor: string | undefined;
  for (let pages = 0; pages === 0 || (cursor && pages < MOST_PAGES); pages += 1) {
    const request = { limit: 100, cursor };
    const page = await read((call) => port.list(request, call));
    for (const { id, name = "" } of page.items) {
      const [submission, minute = ""] = MARKED.exec(`${id} ${name}`) ?? [];
      if (submission && Number.parseInt(minute, 16) * MINUTE_MS < before) abandoned.add(submission);
    }
    cursor = page.nextCursor;
  }
  for (const submission of abandoned) {
    // Someone's own snapshot may have a name that only contains the submission.
    const found = await read((call) => port.find(submission, call));
    if (!found) continue;
    const target = { id: found.id, facts: found.facts ?? {}, ownership: "unknown" } as const;
    await scrapStored(context, { ...runtime.origin, kind: "snapshot", ...target }).catch(ignore);
  }
}
