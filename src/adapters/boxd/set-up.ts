// Applies the settings that a create cannot. Every step is safe to repeat, and the last marks the
// machine done.
import {
  type Call,
  type Labels,
  refused,
  RESERVED_PREFIX,
  type SetUpRequest,
} from "../../adapter.js";
import type { Connection } from "./connection.js";
import { limitEgress, NOTHING } from "./egress.js";
import { removePlainEnv, storeEnv } from "./env.js";
import { readSetUp, SET_UP_LABEL, writeSetUp } from "./labels.js";
import type { MachineRecord } from "./machines.js";
import { pinDefaultRoute, removeRoutes } from "./previews.js";
import { deleteAfter, HIBERNATE_SECONDS } from "./timers.js";
import { transportTo } from "./transport.js";

/** The steps that earlier attempts finished, so that on a lossy network each need succeed only once. */
const finished = new WeakMap<MachineRecord, Map<string, unknown>>();

function stepsOf(
  machine: MachineRecord,
): <Result>(name: string, step: () => Promise<Result>) => Promise<Result> {
  const results = finished.get(machine) ?? new Map<string, unknown>();
  finished.set(machine, results);
  return async <Result>(name: string, step: () => Promise<Result>) => {
    if (!results.has(name)) results.set(name, await step());
    return results.get(name) as Result;
  };
}

export async function setUpMachine(
  connection: Connection,
  machine: MachineRecord,
  { env, labels, allow }: SetUpRequest,
  call: Call,
): Promise<void> {
  const { api, settings } = connection;
  const { id, lease, restored } = machine;
  const step = stepsOf(machine);
  const { seconds = settings.lifetimeSeconds, egress } = readSetUp(machine.labels);
  if (machine.expiresAt === undefined)
    await step("expiry", () => deleteAfter(connection, id, seconds, call));
  if (!machine.isolated)
    throw refused("UNSUPPORTED", `boxd did not isolate machine ${id} from its peers.`);

  const guest = transportTo(connection, machine);
  const [envKey] = await Promise.all([
    Object.keys(env).length > 0 ? step("env", () => storeEnv(guest, env, call)) : undefined,
    step("default route", () => pinDefaultRoute(connection, id, call)),
    restored && step("routes", () => removeRoutes(connection, id, call)),
    egress &&
      step("egress", () =>
        limitEgress(connection, id, (egress === "listed" && allow) || NOTHING, call),
      ),
    step("hibernation", () =>
      api.send(`set the hibernation of ${id}`, call, (sdk) =>
        sdk.machines.setAutoHibernateTimeout(id, lease ? HIBERNATE_SECONDS : 0),
      ),
    ),
    // Either way the machine's agent must answer, which `running` does not prove.
    step<unknown>("agent", () =>
      restored
        ? removePlainEnv(guest, call)
        : api.send("check readiness", call, ({ machines }) => machines.fs.realpath(id, "/")),
    ),
  ]);
  if (egress === "listed" && !allow)
    throw refused("UNSUPPORTED", "Its allow list was never set, and references do not hold one.");
  await api.send(`label ${id}`, call, (sdk) =>
    sdk.machines.updateLabels(id, {
      set: { [SET_UP_LABEL]: writeSetUp({ done: true, seconds: lease?.keepSeconds, envKey }) },
      remove: machine.restored && labels ? inheritedKeys(machine.labels, labels) : [],
    }),
  );
}

/** boxd copies a source's labels to a restored machine, where `reap` would match them. */
function inheritedKeys(held: Labels, wanted: Labels): string[] {
  return Object.keys(held).filter(
    (key) => !key.startsWith(RESERVED_PREFIX) && !Object.hasOwn(wanted, key),
  );
}
