// How each chart's requests are made through the promise API.
import type { BeachsideClient } from "../../api/client/client.js";
import type { ProcessHandle } from "../../api/process/handle.js";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import type { ImageHandle } from "../../api/image/manager.js";
import type { SnapshotHandle } from "../../api/sandbox/handle.js";
import type { VolumeHandle } from "../../api/volume/handle.js";
import { Image } from "../../contract/values.js";
import type { Rig } from "../rig.js";

export interface Stage {
  readonly rig: Rig;
  readonly client: BeachsideClient;
  /** A running sandbox, or a snapshot of one, for the paths that need one to start from. */
  source(this: void): Promise<SandboxHandle>;
  snapshot(this: void): Promise<SnapshotHandle>;
}

export interface Request<Handle> {
  make(handle: Handle, stage: Stage): Promise<unknown>;
  /** Where it ends. Left out when it leaves the state as it was. */
  readonly leadsTo?: readonly string[];
  /** A guest call that settles its own lost replies, which the suite therefore cannot fake. */
  readonly inGuest?: true;
}

export interface Subject<Handle extends { readonly state: string }> {
  /** Ways to create the resource. Each does its set-up, and returns the call that creates it. */
  readonly births: Record<string, (stage: Stage) => Promise<() => Promise<Handle>>>;
  /** The state of a newly created resource. */
  readonly born: string;
  readonly requests: Record<string, Request<Handle>>;
  reopen(handle: Handle, stage: Stage): Promise<Handle>;
  /** The state that a fresh read finds. */
  read(handle: Handle): Promise<string>;
  /** Cleans up a resource that the rig does not track. */
  end?(handle: Handle): Promise<void>;
}

type Stored = SnapshotHandle | VolumeHandle | ImageHandle;

const inspect = async (handle: Stored | SandboxHandle): Promise<string> =>
  (await handle.inspect()).state;
const erase = { make: (handle: Stored) => handle.delete(), leadsTo: ["deleted"] };

const sandbox: Subject<SandboxHandle> = {
  born: "running",
  births: {
    create:
      async ({ rig, client }) =>
      () =>
        rig.own(client.sandboxes.create(rig.input())),
    async restore({ rig, client, snapshot }) {
      const origin = await client.snapshots.get((await snapshot()).reference);
      return () => rig.own(origin.restore(rig.input()));
    },
  },
  requests: {
    use: { make: (box) => box.exec(["true"]), inGuest: true },
    renew: { make: (box) => box.renew({ forSeconds: 3600 }) },
    suspend: { make: (box) => box.suspend(), leadsTo: ["paused", "archived"] },
    resume: { make: (box) => box.resume(), leadsTo: ["running"] },
    capture: { make: (box, { rig }) => rig.own(box.snapshot()) },
    destroy: { make: (box) => box.destroy(), leadsTo: ["deleted"] },
  },
  reopen: ({ reference }, { client }) => client.sandboxes.get(reference),
  read: inspect,
};

const snapshot: Subject<SnapshotHandle> = {
  born: "ready",
  births: {
    async create({ rig, client, source }) {
      const box = await client.sandboxes.get((await source()).reference);
      return async () => (await rig.own(box.snapshot())).snapshot;
    },
  },
  requests: { use: { make: (it, { rig }) => rig.own(it.restore(rig.input())) }, delete: erase },
  reopen: ({ reference }, { client }) => client.snapshots.get(reference),
  read: inspect,
};

const volume: Subject<VolumeHandle> = {
  born: "ready",
  births: {
    create:
      async ({ rig, client }) =>
      () =>
        rig.own(client.volumes.create()),
  },
  requests: {
    use: {
      make: (it, { rig, client }) =>
        rig.own(client.sandboxes.create(rig.input({ mounts: [it.at("/mnt/data")] }))),
    },
    delete: erase,
  },
  reopen: ({ reference }, { client }) => client.volumes.get(reference),
  read: inspect,
};

const image: Subject<ImageHandle> = {
  born: "ready",
  births: {
    create:
      async ({ rig, client }) =>
      async () => {
        const built = await rig.own(client.images.build({ source: Image.oci(rig.ociImage) }));
        return client.images.get(built.reference);
      },
  },
  requests: {
    use: {
      make: (it, { rig, client }) =>
        rig.own(client.sandboxes.create(rig.input({ environment: Image.prepared(it) }))),
    },
    delete: erase,
  },
  reopen: ({ reference }, { client }) => client.images.get(reference),
  read: inspect,
};

const process: Subject<ProcessHandle> = {
  born: "running",
  births: {
    async start({ client, source }) {
      const box = await client.sandboxes.get((await source()).reference);
      return () => box.processes.start({ command: ["cat"], stdin: "pipe" });
    },
  },
  requests: {
    control: { make: (it) => it.write("x"), inGuest: true },
    terminate: { make: (it) => it.terminate(), leadsTo: ["exited"], inGuest: true },
  },
  async reopen(it, { client, source }) {
    const box = await client.sandboxes.get((await source()).reference);
    return box.processes.reopen(it.reference());
  },
  read: async (it) => (await it.status()).state,
  end: (it) => it.signal("SIGKILL"),
};

export type SubjectKind = keyof typeof SUBJECTS;
export const SUBJECTS = { sandbox, snapshot, volume, image, process };
