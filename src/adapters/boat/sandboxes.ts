import type { Call } from "../../contract/call.js";
import { Label } from "../../contract/labels.js";
import { refused, unconfirmed } from "../../contract/results.js";
import type { SandboxPort } from "../../contract/session.js";
import { Preserve } from "../../contract/values.js";
import { createGuest } from "../../guest/index.js";
import type { BoatApi } from "./api.js";
import { checkLifetime, createBody, LABEL_KEY, LIFETIME_LABEL } from "./create-body.js";
import { createKeyed } from "./keyed-create.js";
import { preview } from "./previews.js";
import { type BoatSandbox, isOwnedBy, requireDisk, sandboxRecord } from "./records.js";
import type { Config } from "./settings.js";
import { transportFor } from "./transport.js";
import type { WireDeletion, WireSandbox } from "./wire.js";

/** Looser than Boat's own pattern. It keeps an id such as `..` from changing the route. */
const SANDBOX_ID = /^[\w-]+$/;

/** Stages that concern stored data only. The purge that ends them can be hours away. */
const AFTER_TEARDOWN = new Set([
  "completed",
  "waiting_for_uploads",
  "kept_for_newer_snapshots",
  "waiting_for_restore",
]);

function deletionOf(id: string, operation: WireDeletion): WireDeletion {
  if (operation.kind === "sandbox" && operation.targetId === id) return operation;
  throw unconfirmed(`Boat's deletion ${operation.id} is not that of sandbox ${id}.`);
}

export function sandboxPort(
  api: BoatApi,
  config: Config,
  account: string,
): SandboxPort<BoatSandbox> {
  const isOwn = (wire: WireSandbox): boolean => isOwnedBy(account, wire);

  const find = async (submission: string, call: Call): Promise<WireSandbox | null> => {
    const labels = { [Label.submission]: submission };
    const { sandboxes } = await api.sandboxes({ limit: 100, labels }, call);
    const made = sandboxes.filter(
      (wire) => isOwn(wire) && wire.labels?.[Label.submission] === submission,
    );
    // Oldest first, so that all agree. The list lags, so a read by id has the last word.
    for (const { id } of made.reverse()) {
      const live = await api.sandbox(id, call);
      if (live) return live;
    }
    return null;
  };

  return {
    check: (request) => void createBody(request, config),

    async create(request, call) {
      const { submission, keyed } = request;
      const body = createBody(request, config);
      const made = keyed
        ? await createKeyed(api, submission, body, () => find(submission, call), call)
        : await api.create(submission, body, call);
      return sandboxRecord(made);
    },

    async find(submission, call) {
      const wire = await find(submission, call);
      return wire && sandboxRecord(wire);
    },

    async get(id, call) {
      const wire = SANDBOX_ID.test(id) ? await api.sandbox(id, call) : null;
      return wire && isOwn(wire) ? sandboxRecord(wire) : null;
    },

    async list(page, call) {
      // No sandbox has such a label, and Boat would split a key at its own "=".
      if (!Object.keys(page.labels).every((key) => LABEL_KEY.test(key))) return { items: [] };
      const { sandboxes, pageInfo } = await api.sandboxes(page, call);
      const items = sandboxes.filter(isOwn).map(sandboxRecord);
      return { items, nextCursor: pageInfo?.nextCursor ?? undefined };
    },

    async planSuspend(sandbox, call) {
      requireDisk(sandbox, "suspend");
      // Read afresh: the setting may have changed since connecting, and nothing undoes the stop.
      if (!(await api.me(call)).zeroDataRetention) return Preserve.FILESYSTEM;
      throw refused(
        "UNSUPPORTED",
        `Cannot suspend sandbox ${sandbox.id}: the account has zero data retention, so Boat would delete it.`,
      );
    },

    suspend: ({ id }, _preserve, call) => api.stop(id, call),

    resume(sandbox, call) {
      requireDisk(sandbox, "resume");
      return api.resume(sandbox.id, Number(sandbox.labels[LIFETIME_LABEL]) || undefined, call);
    },

    renew: async ({ id }, seconds, call) =>
      sandboxRecord(await api.renew(id, checkLifetime(seconds), call)),

    destroy: async ({ id }, call) => deletionOf(id, await api.delete(id, call)).id,

    async isDestroyed(id, receipt, call) {
      const { status, stage } = deletionOf(id, await api.deletion(receipt, call));
      return status === "completed" || AFTER_TEARDOWN.has(stage ?? "");
    },

    preview: ({ id }, port, call) => preview(api, { id, port, ...config.preview }, call),

    guest: (sandbox) => createGuest(transportFor(api, sandbox)),
  };
}
