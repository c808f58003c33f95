import {
  AdapterError,
  type Call,
  createGuest,
  Label,
  path,
  Preserve,
  readJson,
  refused,
  type SandboxPort,
  unconfirmed,
} from "../../adapter.js";
import type { Account } from "./account.js";
import type { ApiRequest } from "./api.js";
import type { Catalog } from "./catalog.js";
import { checkCreate, create, nameFor, START_HOLD_SECONDS } from "./create.js";
import { lifecycleFailure } from "./errors.js";
import { OwnLabel, type Sandbox, sandboxRecord } from "./records.js";
import { minutesOf } from "./settings.js";
import type { Snapshot } from "./snapshots.js";
import { planSuspend } from "./suspension.js";
import { toolboxTransport } from "./transport.js";
import { replies, type WireSandbox } from "./wire.js";

export function sandboxPort(account: Account, catalog: Catalog): SandboxPort<Sandbox, Snapshot> {
  const { api, config, organization, region } = account;

  const isInScope = ({ organizationId, target, labels }: WireSandbox): boolean =>
    (organizationId ?? organization) === organization &&
    (target ?? region.id) === region.id &&
    (labels?.[OwnLabel.network] ?? config.network) === config.network;

  async function get(idOrName: string, call: Call): Promise<Sandbox | null> {
    const native = await api.lookUp(path`/sandbox/${idOrName}`, replies.sandbox, call);
    return native && isInScope(native) ? sandboxRecord(native) : null;
  }

  async function change(request: Omit<ApiRequest, "method">, call: Call): Promise<Sandbox> {
    const reply = await api.send({ method: "POST", classify: lifecycleFailure, ...request }, call);
    return sandboxRecord(readJson(reply, replies.sandbox));
  }

  const setLifetime = ({ id }: Sandbox, minutes: number | string, call: Call): Promise<Sandbox> =>
    change({ path: path`/sandbox/${id}/ttl/${minutes}` }, call);

  async function resume({ id }: Sandbox, call: Call): Promise<Sandbox> {
    try {
      const start = { path: path`/sandbox/${id}/start`, holdSeconds: START_HOLD_SECONDS };
      return await change(start, call);
    } catch (error) {
      if (!(error instanceof AdapterError) || error.code !== "CONFLICT" || error.retryable)
        throw error;
      // A start that began and then failed is answered like one that was turned down.
      const after = await get(id, call).catch(() => Promise.reject(unconfirmed(error.message)));
      if (after?.nativeState === "error") return after;
      throw error;
    }
  }

  return {
    check: (request, call) => checkCreate(account, catalog, request, call),
    create: (request, call) => create(account, catalog, request, call),
    get,
    resume,

    async find(submission, call) {
      const sandbox = await get(nameFor(submission), call);
      return sandbox?.labels[Label.submission] === submission ? sandbox : null;
    },

    async setUp(sandbox, _request, call) {
      await setLifetime(sandbox, sandbox.labels[OwnLabel.lifetimeMinutes] ?? "", call);
    },

    async list({ limit, cursor, labels }, call) {
      const ours = { ...labels, [Label.managed]: "1", [OwnLabel.network]: config.network };
      const { items, nextCursor } = await api.read("/sandbox", replies.sandboxes, call, {
        limit,
        cursor,
        labels: JSON.stringify(ours),
        regionIds: region.id,
        // The default order is by activity, which changes between pages.
        sort: "createdAt",
        order: "asc",
      });
      return {
        items: items.filter(isInScope).map(sandboxRecord),
        nextCursor: nextCursor ?? undefined,
      };
    },

    planSuspend: (sandbox) => planSuspend(sandbox, config.lifecycle.suspension.preserve),

    suspend({ id }, preserve, call) {
      const verb = preserve === Preserve.FILESYSTEM ? "stop" : "pause";
      return change({ path: path`/sandbox/${id}/${verb}` }, call);
    },

    renew: (sandbox, seconds, call) => setLifetime(sandbox, minutesOf(seconds), call),

    async destroy({ id }, call) {
      await api.send(
        { method: "DELETE", path: path`/sandbox/${id}`, classify: lifecycleFailure },
        call,
      );
    },

    async preview({ id, native }, port, call) {
      if (native.public) {
        const message = `Sandbox ${id} has been made public, so a preview would not be protected. Make it private in Daytona.`;
        throw refused("CONFLICT", message);
      }
      const route = path`/sandbox/${id}/ports/${port}/preview-url`;
      const { url, token } = await api.read(route, replies.preview, call);
      return { access: "protected", url, headers: { "x-daytona-preview-token": token } };
    },

    guest: (sandbox) => createGuest(toolboxTransport(account, sandbox)),
  };
}
