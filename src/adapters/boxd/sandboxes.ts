import { createGuest, pageOf, refused, type SandboxPort } from "../../adapter.js";
import type { Connection } from "./connection.js";
import { checkCreate, createMachine } from "./create.js";
import { isRefusal } from "./errors.js";
import { findMachine, getMachine, listMachines, type MachineRecord } from "./machines.js";
import { openPort } from "./previews.js";
import { setUpMachine } from "./set-up.js";
import type { CaptureRecord } from "./snapshots.js";
import { deleteAfter, extendLease, renew } from "./timers.js";
import { transportTo } from "./transport.js";
import { mountsOf } from "./volumes.js";

export function sandboxPort(connection: Connection): SandboxPort<MachineRecord, CaptureRecord> {
  const { api } = connection;
  return {
    check: (request, call) => checkCreate(connection, request, call),
    create: (request, call) => createMachine(connection, request, call),
    setUp: (machine, request, call) => setUpMachine(connection, machine, request, call),
    find: (submission, call) => findMachine(connection, submission, call),
    get: (id, call) => getMachine(connection, id, call),
    list: async (page, call) => pageOf(await listMachines(connection, page.labels, call), page),
    mounts: ({ id }, call) => mountsOf(connection, id, call),
    preview: ({ id }, port, call) => openPort(connection, id, port, call),
    renew: (machine, seconds, call) => renew(connection, machine, seconds, call),
    extendLease: (machine, lease, call) => extendLease(connection, machine, lease, call),
    guest: (machine) => createGuest(transportTo(connection, machine)),

    async suspend({ id }, _preserve, call) {
      await api.send(`pause machine ${id}`, call, ({ machines }) => machines.pause(id));
    },

    async resume({ id, nativeState, lease }, call) {
      if (lease) await deleteAfter(connection, id, lease.keepSeconds, call);
      await api.send(`resume machine ${id}`, call, async ({ machines }) => {
        if (nativeState === "hibernated") await machines.wake(id);
        else if (nativeState === "stopped") await machines.start(id);
        else await machines.resume(id);
      });
    },

    async destroy({ id }, call) {
      try {
        await api.send(`destroy machine ${id}`, call, ({ machines }) => machines.delete(id));
      } catch (error) {
        if (!isRefusal(error, "CONFLICT")) throw error;
        throw refused("CONFLICT", error.message, { retryable: true });
      }
    },
  };
}
