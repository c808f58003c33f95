import { pageOf } from "../../contract/results.js";
import type { SandboxPort, SandboxRecord } from "../../contract/session.js";
import { Preserve } from "../../contract/values.js";
import { createGuest } from "../../guest/index.js";
import { checkCreate, create } from "./create.js";
import { refusalFor } from "./errors.js";
import type { Previews } from "./previews.js";
import { LocalSandbox } from "./sandbox.js";
import type { Config } from "./settings.js";
import type { Store } from "./store.js";
import { transportTo } from "./transport.js";

export function sandboxPort(store: Store, previews: Previews, config: Config): SandboxPort {
  const open = ({ id }: SandboxRecord): LocalSandbox => new LocalSandbox(store, id);
  return {
    check: checkCreate,
    create: (request) => create(store, request),
    find: async (submission) =>
      (await LocalSandbox.withSubmission(store, submission)?.read()) ?? null,
    get: async (id) => (await LocalSandbox.withId(store, id)?.read()) ?? null,

    async list({ labels, ...page }) {
      const wanted = Object.entries(labels);
      const matches = (record: SandboxRecord): boolean =>
        wanted.every(([key, value]) => record.labels[key] === value);
      return pageOf((await LocalSandbox.readAll(store)).filter(matches), page);
    },

    planSuspend: () => config.lifecycle.suspension.preserve,

    async suspend(record, preserve, { signal }) {
      const sandbox = open(record);
      await sandbox.change("suspending", signal, (machine) =>
        preserve === Preserve.FILESYSTEM ? machine.stop() : machine.freeze(),
      );
      return sandbox.current();
    },

    async resume(record, { signal }) {
      const sandbox = open(record);
      await sandbox.change("starting", signal, async (machine) => {
        await machine.thaw();
        await machine.start().catch((error: unknown) => {
          throw refusalFor(`start sandbox ${record.id}`, error);
        });
      });
      return sandbox.current();
    },

    async renew(record, seconds) {
      const sandbox = open(record);
      await sandbox.current();
      await sandbox.lifetime.renew(seconds);
      return sandbox.current();
    },

    async extendLease(record) {
      const sandbox = open(record);
      await sandbox.lifetime.noteUse();
      return sandbox.current();
    },

    async destroy(record) {
      previews.close(record.id);
      await open(record).lifetime.end();
    },

    preview: (record, port) => previews.open(open(record), port),
    guest: (record) => createGuest(transportTo(open(record))),
  };
}
