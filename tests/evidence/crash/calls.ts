import type { BeachsideClient, ResourceReference } from "beachside";

/** The calls that a client is killed in. `subject` is the sandbox or snapshot that each starts from. */
export const CALLS = {
  create: (client) => client.sandboxes.create(),
  async exec(client, subject) {
    const box = await client.sandboxes.get(subject as never);
    return box.exec(["sh", "-c", "echo ran >> marks; printf 'out\\377'"]);
  },
  snapshot: async (client, subject) => (await client.sandboxes.get(subject as never)).snapshot(),
  restore: async (client, subject) => (await client.snapshots.get(subject as never)).restore({}),
} satisfies Record<
  string,
  (client: BeachsideClient, subject?: ResourceReference) => Promise<unknown>
>;

export type CallName = keyof typeof CALLS;
