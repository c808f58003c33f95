// A whole adapter for a provider that can only run a shell string and move a file.
import {
  apiKeySchema,
  createGuest,
  defineAdapter,
  refused,
  type SandboxPort,
  type SandboxRecord,
} from "beachside/adapter";
import * as z from "zod";
import { acme, type Machine } from "./acme-sdk.js";

const MiB = 1024 * 1024;

interface AcmeSandbox extends SandboxRecord {
  readonly machine: Machine;
}

function recordOf(machine: Machine): AcmeSandbox {
  return { id: machine.name, nativeState: machine.status, labels: {}, machine };
}

async function read(name: string): Promise<AcmeSandbox | null> {
  const machine = await acme.get(name);
  return machine ? recordOf(machine) : null;
}

const sandboxes: SandboxPort<AcmeSandbox> = {
  // Naming a machine for its submission is what lets `find` settle a create whose reply was lost.
  create: async ({ submission }) => recordOf(await acme.create(submission)),
  find: read,
  get: read,
  destroy: ({ machine }) => acme.delete(machine),
  guest: ({ id, machine }) =>
    createGuest({
      sandboxId: id,
      limits: {
        scriptBytes: 120_000,
        outputBytes: 32 * MiB,
        transferBytes: 32 * MiB,
        seconds: 600,
      },
      async run(script, _seconds, { signal }) {
        if (!(await acme.get(id))) throw refused("NOT_FOUND", `Acme has no machine ${id}.`);
        return acme.shell(machine, script, signal);
      },
      upload: (path, bytes) => acme.put(machine, path, bytes),
      download: (path) => acme.fetch(machine, path),
    }),
};

export const acmeAdapter = defineAdapter({
  name: "acme",
  apiGeneration: "v1",
  declares: { states: { up: "running" }, networks: ["internet"], processes: true },
  credentials: z.strictObject({ token: apiKeySchema }),
  config: z.strictObject({ region: z.enum(["us", "eu"]).default("us") }),
  async connect({ credentials, config }) {
    const account = await acme.account(credentials.token);
    if (!account) throw refused("UNAUTHENTICATED", "Acme does not know this token.");
    return {
      scope: { account, region: config.region },
      defaults: { network: "internet", lifetimeSeconds: 3600 },
      sandboxes,
    };
  },
});
