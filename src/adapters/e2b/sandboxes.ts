import {
  type Call,
  createGuest,
  type Labels,
  type Mount,
  Preserve,
  readJson,
  type SandboxPort,
} from "../../adapter.js";
import type { Api } from "./api.js";
import type { Connection } from "./connection.js";
import { checkCreate, create } from "./create.js";
import { Envd } from "./envd.js";
import { Lifetimes } from "./lifetimes.js";
import { Previews } from "./previews.js";
import { OwnLabel, requireAutoPause, type Sandbox, sandboxRecord, windowOf } from "./records.js";
import { Rivals } from "./rivals.js";
import { transportFor } from "./transport.js";
import { replies } from "./wire.js";

/** Only the list shows a paused sandbox's mounts. A volume that has been deleted is left out. */
async function mountsOf(api: Api, { id, labels, wire }: Sandbox, call: Call): Promise<Mount[]> {
  let named = wire?.volumeMounts;
  const short = Object.entries(labels).filter(([key]) => key !== OwnLabel.env);
  for await (const listed of named ? [] : api.eachSandbox(Object.fromEntries(short), call))
    if (listed.sandboxID === id) named = listed.volumeMounts;
  if (!named?.length) return [];
  const { value: volumes } = await api.read({ path: "/volumes" }, replies.volumes, call);
  return named.flatMap(({ name, path }) =>
    volumes
      .filter((volume) => volume.name === name)
      .map(({ volumeID }): Mount => ({ volumeId: volumeID, path, access: "read-write" })),
  );
}

export function sandboxPort(connection: Connection): SandboxPort<Sandbox> {
  const { api, config } = connection;
  const lifetimes = new Lifetimes(api);
  const previews = new Previews(api, config);
  const rivals = new Rivals(api);

  return {
    check: (request) => checkCreate(request, config),
    find: (submission, call) => rivals.settle(submission, call),
    mounts: (sandbox, call) => mountsOf(api, sandbox, call),

    create(request, call) {
      const make = async (more: Labels): Promise<Sandbox> => {
        const labels = { ...request.labels, ...more };
        const made = await create(api, config, { ...request, labels }, call);
        previews.remember(made.started);
        return made;
      };
      return request.keyed ? rivals.enter(request.submission, make, call) : make({});
    },

    async get(id, call) {
      const wire = await lifetimes.read(id, call);
      return wire && sandboxRecord(wire);
    },

    async list({ labels, ...page }, call) {
      const { items, nextCursor } = await api.sandboxes(labels, page, call);
      return { items: items.map(sandboxRecord), nextCursor };
    },

    planSuspend(sandbox) {
      requireAutoPause(sandbox, "suspend");
      return Preserve.FILESYSTEM_AND_MEMORY;
    },

    suspend: ({ id }, _preserve, call) => api.pause(id, call),

    async resume(sandbox, call) {
      const reply = await api.connect(sandbox.id, windowOf(sandbox), call);
      previews.remember(readJson(reply, replies.started));
    },

    // Neither gives a record, because only a read shows whether E2B cut the deadline short.
    renew: (sandbox, seconds, call) => lifetimes.renew(sandbox, seconds, call),
    extendLease: (sandbox, lease, call) => lifetimes.extend(sandbox, lease, call),

    async destroy({ id, labels }, call) {
      const snapshot = labels[OwnLabel.forkedBy];
      previews.forget(id);
      try {
        await api.kill(id, call);
      } finally {
        // Also after a lost reply. E2B refuses it while any fork remains, this one included.
        if (snapshot) await api.deleteSnapshot(snapshot, call).catch(() => {});
      }
    },

    preview: ({ id }, port, call) => previews.open(id, port, call),

    guest: (sandbox) => createGuest(transportFor(new Envd(connection, sandbox), sandbox)),
  };
}
