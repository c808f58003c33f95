// What happens before a create is sent: checks, the client's limits, and joining by key.
import type { CreateRequest, SandboxRecord } from "../../contract/session.js";
import type { Labels } from "../../contract/values.js";
import { backoffMs, Deadline } from "../backoff.js";
import { refusal } from "../failures.js";
import { Line } from "../line.js";
import { Operation } from "../operation.js";
import type { Plan, Sending, Token } from "../plan.js";
import type { Runtime } from "../runtime.js";
import { sandboxStateOf } from "../sandbox.js";
import { type Created, hasOtherInput, keyConflict, planCreate } from "./create.js";

export interface CreateOrder extends Sending {
  readonly request: CreateRequest;
  /** Set when a sandbox that already has the key must have been made from the same input. */
  readonly fingerprint?: string | undefined;
  readonly keepAlive?: boolean | undefined;
}

export function withLabels({ request, ...order }: CreateOrder, more: Labels): CreateOrder {
  return { ...order, request: { ...request, labels: { ...request.labels, ...more } } };
}

/** Throws if it asks for what the adapter does not declare. */
export function requireOffered(runtime: Runtime, request: CreateRequest, restores: boolean): void {
  const { declares, session } = runtime;
  const { image, mounts, requireSnapshot, network } = request;
  const { volumes, images } = declares;
  const usual = session.defaults.network;
  const elsewhere = `network "${network}" on a connection set to "${usual}" (open another connection for it)`;
  const keeps = requireSnapshot && declares.snapshots?.preserve.includes(requireSnapshot);
  const wishes: [isAsked: unknown, isOffered: unknown, what: string][] = [
    [true, declares.networks.includes(network), `network "${network}"`],
    [true, network === usual, elsewhere],
    [request.allow, declares.allowLists, "allow lists"],
    [Object.keys(request.env).length, declares.env, "sandbox-wide env"],
    [image?.kind === "oci", images?.oci, "OCI images"],
    [image?.kind === "prepared", images?.prepared, "prepared images"],
    [mounts.length, volumes, "volumes"],
    [restores && mounts.length, volumes?.atRestore, "mounting volumes at restore"],
    [mounts.some(({ access }) => access === "read-only"), volumes?.readOnly, "read-only mounts"],
    [mounts.some(({ subpath }) => subpath), volumes?.subpaths, "mounting a subpath"],
    [requireSnapshot, keeps, `snapshots that preserve "${requireSnapshot}"`],
  ];
  for (const [isAsked, isOffered, what] of wishes) if (isAsked) runtime.require(isOffered, what);
}

/** Throws what a create would be refused for, and changes nothing. */
export async function checkCreate(runtime: Runtime, order: CreateOrder): Promise<void> {
  const { caller, session } = runtime;
  const { request, signal } = order;
  requireOffered(runtime, request, request.snapshot !== undefined);
  const secrets = Object.values(request.env);
  await caller.read((call) => session.sandboxes.check?.(request, call), { signal, secrets });
}

/** The live sandbox that has a key. Waits while one is being deleted, as it still holds the name. */
async function findKeyed(
  runtime: Runtime,
  { request: { submission }, signal }: CreateOrder,
): Promise<SandboxRecord | undefined> {
  const { caller, session, limits } = runtime;
  const { sandboxes } = session;
  const deadline = new Deadline(caller.timeouts.waitSeconds);
  for (let attempt = 1; ; attempt += 1) {
    const record = await caller.read((call) => sandboxes.find(submission, call), { signal });
    const state = record ? sandboxStateOf(runtime, record) : "deleted";
    if (!record || state === "deleted") return undefined;
    if (state !== "deleting") return record;
    const message = `Sandbox ${record.id} has this key and is still being deleted. Try again later.`;
    if (deadline.passed) throw refusal("TIMEOUT", message);
    await limits.poll(signal, backoffMs(attempt));
  }
}

async function prepare(runtime: Runtime, order: CreateOrder): Promise<Plan<Created>> {
  const { request, fingerprint, keepAlive, rehearsal, signal } = order;
  const { submission, keyed, image, snapshot, env } = request;
  const token: Token = {
    ...(keyed && { keyed }),
    ...(keepAlive && { keepAlive: request.lifetimeSeconds }),
    ...(fingerprint && { input: fingerprint }),
    ...(Object.keys(env).length > 0 && { env: true }),
  };
  const existing = keyed ? await findKeyed(runtime, order) : undefined;
  if (existing && hasOtherInput(existing, fingerprint)) throw keyConflict(existing.id);
  if (existing) token.sandbox = existing.id;
  else await checkCreate(runtime, order);
  const builds = image?.kind === "oci" && runtime.declares.images?.oci === "built";
  if (builds && !existing) token.build = true;
  const onIdle = rehearsal || existing ? undefined : await runtime.limits.create(signal);
  const kind = snapshot ? "restore" : "create";
  return { onIdle, ...planCreate(runtime, kind, { submission, token }, request) };
}

export function submitCreate(runtime: Runtime, order: CreateOrder): Promise<Operation<Created>> {
  const { submission, keyed } = order.request;
  // Calls with one key go in turn, and equal ones share a request.
  const queue = keyed ? runtime.keyedCreates.obtain(submission, () => new Line()) : new Line();
  const key = `${order.fingerprint} ${order.keepAlive}`;
  return Operation.inLine({ runtime, queue }, { key, ...order }, (signal) =>
    prepare(runtime, { ...order, signal }),
  );
}
