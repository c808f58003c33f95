// What happens before a create is sent: checks, the client's limits, and joining by key.
import type { CreateRequest, SandboxRecord } from "../../contract/session.js";
import { backoffMs, Deadline } from "../backoff.js";
import { refusal } from "../failures.js";
import { Line } from "../line.js";
import { Operation } from "../operation.js";
import type { Plan, Submission, Token } from "../plan.js";
import type { Runtime } from "../runtime.js";
import { sandboxStateOf } from "../sandbox.js";
import { type Created, hasOtherInput, keyConflict, planCreate } from "./create.js";

export interface CreateOrder extends Omit<Submission, "submission"> {
  readonly request: CreateRequest;
  /** Set when a sandbox that already has the key must have been made from the same input. */
  readonly fingerprint?: string | undefined;
  readonly keepAlive?: boolean | undefined;
}

/** Throws what a create would be refused for, and changes nothing. */
export async function checkCreate(
  runtime: Runtime,
  request: CreateRequest,
  signal: AbortSignal | undefined,
): Promise<void> {
  const { declares, session, caller } = runtime;
  const { image, mounts, snapshot, requireSnapshot, network } = request;
  const { volumes, images } = declares;
  const wants = (asked: unknown, offered: unknown, what: string): unknown =>
    asked && runtime.require(offered, what);
  wants(true, declares.networks.includes(network), `network "${network}"`);
  if (network !== session.defaults.network) {
    runtime.require(
      false,
      `network "${network}" on a connection set to "${session.defaults.network}" (open another connection for it)`,
    );
  }
  wants(request.allow, declares.allowLists, "allow lists");
  wants(Object.keys(request.env).length, declares.env, "sandbox-wide env");
  wants(image?.kind === "oci", images?.oci, "OCI images");
  wants(image?.kind === "prepared", images?.prepared, "prepared images");
  wants(mounts.length, volumes, "volumes");
  wants(snapshot && mounts.length, volumes?.atRestore, "mounting volumes at restore");
  wants(
    mounts.some(({ access }) => access === "read-only"),
    volumes?.readOnly,
    "read-only mounts",
  );
  wants(
    mounts.some(({ subpath }) => subpath),
    volumes?.subpaths,
    "mounting a subpath",
  );
  wants(
    requireSnapshot,
    requireSnapshot && declares.snapshots?.preserve.includes(requireSnapshot),
    `snapshots that preserve "${requireSnapshot}"`,
  );
  await caller.read((call) => session.sandboxes.check?.(request, call), {
    signal,
    secrets: Object.values(request.env),
  });
}

/**
 * The live sandbox that has a key. Waits while one is being deleted, since it still holds the name.
 */
async function findKeyed(
  runtime: Runtime,
  submission: string,
  signal: AbortSignal | undefined,
): Promise<SandboxRecord | undefined> {
  const { caller, session, limits } = runtime;
  const deadline = new Deadline(caller.timeouts.waitSeconds);
  for (let attempt = 1; ; attempt += 1) {
    const record = await caller.read((call) => session.sandboxes.find(submission, call), {
      signal,
    });
    const state = record ? sandboxStateOf(runtime, record) : "deleted";
    if (!record || state === "deleted") return undefined;
    if (state !== "deleting") return record;
    if (deadline.passed)
      throw refusal(
        "TIMEOUT",
        `Sandbox ${record.id} has this key and is still being deleted. Try again later.`,
      );
    await caller.sleep(backoffMs(attempt), signal);
    await limits.poll(signal);
  }
}

async function prepare(
  runtime: Runtime,
  { request, fingerprint, keepAlive, rehearsal }: CreateOrder,
  signal: AbortSignal | undefined,
): Promise<Plan<Created>> {
  const { submission, keyed, image, snapshot, env } = request;
  const kind = snapshot ? "restore" : "create";
  const token: Token = {
    ...(keyed && { keyed }),
    ...(keepAlive && { keepAlive: request.lifetimeSeconds }),
    ...(fingerprint && { input: fingerprint }),
    ...(Object.keys(env).length > 0 && { env: true }),
  };
  const existing = keyed ? await findKeyed(runtime, submission, signal) : undefined;
  if (existing) {
    if (hasOtherInput(existing, fingerprint)) throw keyConflict(existing.id);
    return planCreate(runtime, {
      kind,
      submission,
      request,
      token: { ...token, sandbox: existing.id },
    });
  }
  await checkCreate(runtime, request, signal);
  if (image?.kind === "oci" && runtime.declares.images?.oci === "built") token.build = true;
  const onIdle = rehearsal ? undefined : await runtime.limits.create(signal);
  return planCreate(runtime, { kind, submission, token, request, onIdle });
}

export function submitCreate(
  runtime: Runtime,
  order: CreateOrder,
  signal: AbortSignal | undefined,
): Promise<Operation<Created>> {
  const { submission, keyed } = order.request;
  // Calls with one key go in turn, and equal ones share a request.
  const line = keyed ? runtime.keyedCreates.obtain(submission, () => new Line()) : new Line();
  const { fingerprint, keepAlive, beforeSubmit, rehearsal } = order;
  const arrival = { key: `${fingerprint} ${keepAlive}`, beforeSubmit, rehearsal };
  return Operation.inLine(runtime, line, arrival, signal, (preparing) =>
    prepare(runtime, order, preparing),
  );
}
