// What a create cannot ask for. Every step is safe to repeat, and the last marks the machine done.
import type { Call } from "../../contract/call.js";
import { RESERVED_PREFIX } from "../../contract/labels.js";
import { refused } from "../../contract/results.js";
import type { SetUpRequest } from "../../contract/session.js";
import type { Labels, Variables } from "../../contract/values.js";
import { literal } from "../../guest/quote.js";
import type { Connection } from "./connection.js";
import { SET_UP_DONE, SET_UP_LABEL } from "./labels.js";
import type { MachineRecord } from "./machines.js";
import { clampLifetime } from "./settings.js";
import { askAgent, ENV_FILE, findHome, transportTo } from "./transport.js";

export async function setUpMachine(
  connection: Connection,
  machine: MachineRecord,
  { env, labels }: SetUpRequest,
  call: Call,
): Promise<void> {
  const { api, settings } = connection;
  const { id } = machine;
  if (machine.expiresAt === undefined) {
    const seconds = clampLifetime(Number(machine.labels[SET_UP_LABEL]) || settings.lifetimeSeconds);
    await api.send(`set the expiry of ${id}`, call, (sdk) =>
      sdk.machines.setDeleteAfter(id, seconds),
    );
  }
  if (!machine.isolated)
    throw refused("UNSUPPORTED", `boxd did not isolate machine ${id} from its peers.`);

  // Protection is inherited from the org or the snapshot, so it is set in both modes.
  const protection = settings.previewAccess === "public" ? "off" : "on";
  // A restored machine has its source's file, which even no variables must replace.
  const needsEnvFile = Object.keys(env).length > 0 || machine.restored;
  await Promise.all([
    api.send(`turn browser protection ${protection} for ${id}`, call, (sdk) =>
      sdk.machines.setBotProtection(id, protection),
    ),
    api.send(`turn hibernation off for ${id}`, call, (sdk) =>
      sdk.machines.setAutoHibernateTimeout(id, 0),
    ),
    // Either way the machine's agent must answer, which `running` does not prove.
    needsEnvFile
      ? storeVariables(connection, machine, env, call)
      : askAgent(connection, machine, { what: "check readiness" }, call, ({ fs }) =>
          fs.realpath(id, "/"),
        ),
  ]);
  await api.send(`label ${id}`, call, (sdk) =>
    sdk.machines.updateLabels(id, {
      set: { [SET_UP_LABEL]: SET_UP_DONE },
      remove: machine.restored && labels ? inheritedKeys(machine.labels, labels) : [],
    }),
  );
}

async function storeVariables(
  connection: Connection,
  machine: MachineRecord,
  env: Variables,
  call: Call,
): Promise<void> {
  const home = await findHome(transportTo(connection, machine), call);
  const lines = Object.entries(env).map(([name, value]) => `export ${name}=${literal(value)}\n`);
  await askAgent(connection, machine, { what: "store the variables" }, call, ({ fs }) =>
    fs.write(machine.id, `${home}/${ENV_FILE}`, lines.join(""), { mode: 0o600 }),
  );
}

/** boxd gives a restored machine its source's labels, by which a `reap` would then take it. */
function inheritedKeys(held: Labels, wanted: Labels): string[] {
  return Object.keys(held).filter(
    (key) => !key.startsWith(RESERVED_PREFIX) && !Object.hasOwn(wanted, key),
  );
}
