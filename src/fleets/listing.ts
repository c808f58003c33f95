import { refusal } from "../actors/failures.js";
import type { Runtime } from "../actors/runtime.js";
import type { SandboxRecord } from "../contract/session.js";
import type { Labels, Page, PageRequest } from "../contract/values.js";

export async function sandboxPage(
  runtime: Runtime,
  request: PageRequest & { labels: Labels },
  signal?: AbortSignal,
): Promise<Page<SandboxRecord>> {
  const { sandboxes } = runtime.session;
  const wanted = Object.entries(request.labels);
  if (wanted.length > 0) runtime.require(runtime.declares.labels, "labels");
  const read = runtime.require(sandboxes.list?.bind(sandboxes), "listing sandboxes");
  const page = await runtime.caller.read((call) => read(request, call), { signal });
  // Checked again here, because `reap` must not depend on a provider honouring the filter.
  const matches = ({ labels }: SandboxRecord): boolean =>
    wanted.every(([key, value]) => labels[key] === value);
  return { items: page.items.filter(matches), nextCursor: page.nextCursor };
}

/** Every sandbox that has these labels, once each. Destroying any before the end shifts the pages. */
export async function* everySandbox(
  runtime: Runtime,
  labels: Labels,
  signal?: AbortSignal,
): AsyncGenerator<SandboxRecord> {
  const ids = new Set<string>();
  const cursors = new Set<string>();
  let cursor: string | undefined;
  do {
    const page = await sandboxPage(runtime, { limit: 200, cursor, labels }, signal);
    // Pages shift while sandboxes come and go, so one can turn up twice.
    for (const record of page.items) if (ids.size < ids.add(record.id).size) yield record;
    cursor = page.nextCursor;
    if (cursor && cursors.size === cursors.add(cursor).size)
      throw refusal("UNAVAILABLE", "The provider's list of sandboxes goes round in a circle.");
  } while (cursor);
}
