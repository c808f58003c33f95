// Each mutation: how to set it up, how to make it, and how to tell from outside that it happened.
import {
  type BeachsideClient,
  type Capabilities,
  type CreateInput,
  type ExecOutput,
  Image,
  type ImageBuildResult,
  type ProcessHandle,
  type RenewResult,
  type SandboxHandle,
  type SnapshotResult,
  type SuspendResult,
  type VolumeHandle,
} from "beachside";
import type { RequestFault, Simulator, SimulatorAction } from "beachside/simulators";
import { expect } from "vitest";

export const ENV_VALUE = "pw-7c1e5a90d3b64f28";
const env = { DATABASE_PASSWORD: ENV_VALUE };
const OCI = Image.oci("python:3.12-slim");
/** Too much to travel inside a command, or inside its reply. */
const BULK = Buffer.alloc(1024 * 1024, "beachside\0\xff", "latin1");

export interface Arranged {
  /** Opens what the call needs on the client under test, and gives the call. */
  open(client: BeachsideClient): Promise<() => Promise<unknown>>;
  /** Whether all of it has happened, by the provider's records or the guest's files. */
  isDone(marks: readonly string[]): boolean;
  /** Throws unless this is its true result. */
  verify?(result: unknown, fault?: RequestFault): unknown;
  /** What it left in a guest: one entry for each time it ran. */
  marks?(): Promise<string[]>;
  /** Lets the result go, and gives what that reports. */
  release?(result: unknown): Promise<unknown>;
}

export interface Mutation {
  readonly needs?: keyof Capabilities["supports"];
  /** It runs commands. Other mutations are spared the cost of checking for bubblewrap. */
  readonly usesGuest?: boolean;
  readonly sendsEnv?: boolean;
  /** The changes that it may make at the provider, once each. */
  readonly makes: readonly SimulatorAction[];
  /** `witness` is a client that meets no fault. */
  arrange(simulator: Simulator, witness: BeachsideClient): Promise<Arranged>;
}

const sh = (script: string) => ({ kind: "shell", script }) as const;

const phaseOf = (simulator: Simulator, { id }: { id: string }) =>
  simulator.resources().sandboxes.find((sandbox) => sandbox.id === id)?.phase ?? "gone";

const changed = (simulator: Simulator, action: SimulatorAction) =>
  simulator.effects.filter((effect) => effect.action === action).map(({ id }) => id);

const on =
  <Result>({ reference }: SandboxHandle, call: (box: SandboxHandle) => Promise<Result>) =>
  async (client: BeachsideClient) => {
    const box = await client.sandboxes.get(reference);
    return () => call(box);
  };

/** Each run of a command appends one line. */
export async function marksIn(box: SandboxHandle) {
  return (await contentsOf(box, "marks"))?.toString().trimEnd().split("\n") ?? [];
}

const contentsOf = (box: SandboxHandle, path: string) =>
  box.readFile(path).then(
    (bytes) => Buffer.from(bytes),
    (error) => (error.code === "NOT_FOUND" ? undefined : Promise.reject(error)),
  );

function born(simulator: Simulator, witness: BeachsideClient, given: CreateInput) {
  return {
    isDone: () => changed(simulator, "create").length === 1,
    // An image that was built for a sandbox is named by the result of destroying it.
    release: async (box: SandboxHandle) =>
      given.environment && (await witness.sandboxes.get(box.reference)).destroy(),
    async verify(box: SandboxHandle) {
      expect([box.id, box.state]).toEqual([...changed(simulator, "create"), "running"]);
      expect(phaseOf(simulator, box)).toBe("running");
      const seen = await witness.sandboxes.get(box.reference);
      const { labels, expiresAt } = await seen.inspect();
      expect(labels).toMatchObject(given.labels ?? {});
      expect(expiresAt).not.toBeNull();
      if (!given.env) return;
      const printed = await seen.exec(["printenv", "DATABASE_PASSWORD"]);
      expect(printed.stdoutText()).toBe(`${ENV_VALUE}\n`);
    },
  };
}

/** With a named lifetime, so that no extension of a lease comes between the requests under test. */
const labelled = { labels: { team: "red" }, lifecycle: { lifetimeSeconds: 3600 } };

const create = (input: CreateInput, idempotencyKey?: string): Mutation => ({
  makes: ["create", "renew", "image.build"],
  usesGuest: input.env !== undefined,
  sendsEnv: input.env !== undefined,
  arrange: async (simulator, witness) => ({
    open: async (client) => () => client.sandboxes.create(input, { idempotencyKey }),
    ...born(simulator, witness, input),
  }),
});

const exec = (stdin: Buffer, copies: number): Mutation => ({
  sendsEnv: true,
  makes: [],
  usesGuest: true,
  async arrange(_simulator, witness) {
    const box = await witness.sandboxes.create(labelled);
    const command = sh(`echo ran >> marks; cat > in; cat ${"in ".repeat(copies)}; exit 7`);
    const input = { command, env, stdin, maxOutputBytes: 2 * BULK.length };
    return {
      open: on(box, (ours) => ours.exec(input, { check: false })),
      isDone: (marks) => marks.length > 0,
      verify({ exitCode, stdout }: ExecOutput) {
        expect(exitCode).toBe(7);
        expect(Buffer.concat(Array(copies).fill(stdin)).equals(stdout)).toBe(true);
      },
      marks: () => marksIn(box),
    };
  },
});

/** It may not overwrite, so a second attempt would show as a `CONFLICT`. */
const write = (bytes: Buffer): Mutation => ({
  makes: [],
  usesGuest: true,
  async arrange(_simulator, witness) {
    const box = await witness.sandboxes.create(labelled);
    return {
      open: on(box, (ours) => ours.writeFile("file", bytes)),
      isDone: (marks) => marks.length > 0,
      async marks() {
        const found = await contentsOf(box, "file");
        expect(found?.equals(bytes), "the file is whole or absent").not.toBe(false);
        return found ? ["written"] : [];
      },
    };
  },
});

type Shelf = "snapshots" | "volumes" | "images";

function shelved(simulator: Simulator, shelf: Shelf, { reference }: { reference: { id: string } }) {
  const held = simulator.resources()[shelf];
  expect(held).toHaveLength(1);
  expect([held[0]?.id, held[0]?.name]).toContain(reference.id);
}

export const MUTATIONS = {
  create: create(labelled),
  "create with env": create({ ...labelled, env }),
  "create with a key": create(labelled, "job-1"),
  "create from an OCI image": { ...create({ ...labelled, environment: OCI }), needs: "ociImages" },
  restore: {
    makes: ["create", "renew"],
    async arrange(simulator, witness) {
      const { snapshot } = await (await witness.sandboxes.create(labelled)).snapshot();
      return {
        async open(client) {
          const ours = await client.snapshots.get(snapshot.reference);
          return () => ours.restore(labelled);
        },
        ...born(simulator, witness, labelled),
      };
    },
  },
  exec: exec(Buffer.from([255, 0, 254]), 1),
  "exec with bulk input and output": exec(BULK, 2),
  suspend: {
    makes: ["suspend"],
    async arrange(simulator, witness) {
      const box = await witness.sandboxes.create(labelled);
      return {
        open: on(box, (ours) => ours.suspend()),
        isDone: () => ["paused", "stopped"].includes(phaseOf(simulator, box)),
        verify: ({ state }: SuspendResult) =>
          expect(state).toBe(phaseOf(simulator, box) === "paused" ? "paused" : "archived"),
      };
    },
  },
  resume: {
    makes: ["resume"],
    async arrange(simulator, witness) {
      const box = await witness.sandboxes.create(labelled);
      await box.suspend();
      return {
        open: on(box, (ours) => ours.resume()),
        isDone: () => phaseOf(simulator, box) === "running",
      };
    },
  },
  renew: {
    makes: ["renew"],
    async arrange(simulator, witness) {
      const box = await witness.sandboxes.create(labelled);
      return {
        open: on(box, (ours) => ours.renew({ forSeconds: 7200 })),
        isDone: () => changed(simulator, "renew").includes(box.id),
        verify: ({ expiresAt }: RenewResult) =>
          expect((Date.parse(expiresAt!) - simulator.clock.now()) / 3_600_000).toBeCloseTo(2, 0),
      };
    },
  },
  capture: {
    makes: ["suspend", "capture", "resume", "other"],
    async arrange(simulator, witness) {
      const box = await witness.sandboxes.create(labelled);
      return {
        open: on(box, (ours) => ours.snapshot()),
        isDone: () =>
          changed(simulator, "capture").length === 1 && phaseOf(simulator, box) === "running",
        verify({ snapshot, source }: SnapshotResult, fault?: RequestFault) {
          shelved(simulator, "snapshots", snapshot);
          const restarted = changed(simulator, "resume").length > 0;
          expect([snapshot.state, source.restarted]).toEqual(["ready", restarted]);
          // The source is reported as last seen, which may be in a state that nobody knows.
          const isObscured = fault?.kind === "garble" && fault.as === "unknown-state";
          expect(source.state).toBeOneOf(isObscured ? ["running", "outcome-unknown"] : ["running"]);
        },
      };
    },
  },
  destroy: {
    makes: ["destroy"],
    async arrange(simulator, witness) {
      const box = await witness.sandboxes.create(labelled);
      return {
        open: on(box, (ours) => ours.destroy()),
        isDone: () => phaseOf(simulator, box) === "gone",
      };
    },
  },
  "process start": {
    sendsEnv: true,
    makes: [],
    usesGuest: true,
    async arrange(_simulator, witness) {
      const box = await witness.sandboxes.create(labelled);
      const input = { command: sh("echo ran >> marks; exit 7"), env };
      return {
        open: on(box, (ours) => ours.processes.start(input)),
        isDone: (marks) => marks.length > 0,
        verify: async (started: ProcessHandle) => expect((await started.wait()).exitCode).toBe(7),
        marks: () => marksIn(box),
      };
    },
  },
  "file write": write(Buffer.from([255, 0, 254])),
  "bulk file write": write(BULK),
  "snapshot delete": {
    makes: ["snapshot.delete"],
    async arrange(simulator, witness) {
      const { snapshot } = await (await witness.sandboxes.create(labelled)).snapshot();
      return {
        open: async (client) => () => client.snapshots.delete(snapshot.reference),
        isDone: () => simulator.resources().snapshots.length === 0,
      };
    },
  },
  "volume create": {
    needs: "volumes",
    makes: ["volume.create"],
    arrange: async (simulator) => ({
      open: async (client) => () => client.volumes.create({ name: "data" }),
      isDone: () => simulator.resources().volumes.length > 0,
      verify: (volume: VolumeHandle) => shelved(simulator, "volumes", volume),
    }),
  },
  "volume delete": {
    needs: "volumes",
    makes: ["volume.delete"],
    async arrange(simulator, witness) {
      const { reference } = await witness.volumes.create({ name: "data" });
      return {
        open: async (client) => () => client.volumes.delete(reference),
        isDone: () => simulator.resources().volumes.length === 0,
      };
    },
  },
  "image build": {
    needs: "imageManagement",
    makes: ["image.build"],
    arrange: async (simulator) => ({
      open: async (client) => () => client.images.build({ source: OCI }),
      isDone: () => simulator.resources().images.length > 0,
      verify: (built: ImageBuildResult) => shelved(simulator, "images", built),
    }),
  },
  "image delete": {
    needs: "imageManagement",
    makes: ["image.delete"],
    async arrange(simulator, witness) {
      const { reference } = await witness.images.build({ source: OCI });
      return {
        open: async (client) => () => client.images.delete(reference),
        isDone: () => simulator.resources().images.length === 0,
      };
    },
  },
} satisfies Record<string, Mutation>;
