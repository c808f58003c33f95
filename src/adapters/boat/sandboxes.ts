import {
  type Call,
  createGuest,
  Label,
  Preserve,
  refused,
  type SandboxPort,
  unconfirmed,
} from "../../adapter.js";
import type { BoatApi } from "./api.js";
import { createBody, LABEL_KEY } from "./create-body.js";
import { createKeyed } from "./keyed-create.js";
import { checkLifetime, nameWithoutLease } from "./lifetime.js";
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
    // Oldest first, so that all clients pick the same. The list lags, so each is confirmed by id.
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

    async resume(sandbox, call) {
      const { id, nativeState, windowSeconds: ttlSeconds } = sandbox;
      // A resume starts from the last save, so a failed machine that still has its disk is restarted.
      if (nativeState === "error" && (await api.recover(id, call))) {
        // The restart stands even if this fails, and then keeps the deadline that it had.
        if (ttlSeconds) await api.update(id, { ttlSeconds }, call).catch(() => {});
        return;
      }
      requireDisk(sandbox, "resume");
      await api.resume(id, ttlSeconds, call);
    },

    async renew({ id, name, lease }, seconds, call) {
      const change = { ttlSeconds: checkLifetime(seconds), name: lease && nameWithoutLease(name) };
      return sandboxRecord(await api.update(id, change, call));
    },

    extendLease: async ({ id }, { idleSeconds: ttlSeconds }, call) =>
      sandboxRecord(await api.update(id, { ttlSeconds }, call)),

    destroy: async ({ id }, call) => deletionOf(id, await api.delete(id, call)).id,

    async isDestroyed(id, receipt, call) {
      const operation = await api.deletion(receipt, call);
      // The sandbox's own 404 is then all the evidence there is.
      if (!operation) return true;
      const { status, stage } = deletionOf(id, operation);
      return status === "completed" || AFTER_TEARDOWN.has(stage ?? "");
    },

    preview: ({ id }, port, call) => preview(api, { id, port, ...config.preview }, call),

    guest: (sandbox) => createGuest(transportFor(api, sandbox)),
  };
}
