import {
  type Call,
  createGuest,
  Label,
  path,
  Preserve,
  readJson,
  refused,
  type SandboxPort,
} from "../../adapter.js";
import type { Account } from "./account.js";
import { isId } from "./api.js";
import type { Catalog } from "./catalog.js";
import { checkCreate, create, nameFor } from "./create.js";
import { Deletions, receiptFor } from "./deletions.js";
import { lifecycleFailure } from "./errors.js";
import { OwnLabel, type Sandbox, sandboxRecord } from "./records.js";
import type { Snapshot } from "./snapshots.js";
import { Starts } from "./starts.js";
import { planSuspend } from "./suspension.js";
import { hasLeaseDeadline, moveDeadline, renew } from "./timers.js";
import { Toolbox } from "./toolbox.js";
import { toolboxTransport } from "./transport.js";
import { replies, type WireSandbox } from "./wire.js";

export function sandboxPort(account: Account, catalog: Catalog): SandboxPort<Sandbox, Snapshot> {
  const { api, events, config, organization, region } = account;
  const deletions = new Deletions(api, events);
  const starts = new Starts(account);

  const isInScope = ({ organizationId, target, labels }: WireSandbox): boolean =>
    (organizationId ?? organization) === organization &&
    (target ?? region.id) === region.id &&
    (labels?.[OwnLabel.network] ?? config.network) === config.network;

  async function read(idOrName: string, call: Call): Promise<Sandbox | null> {
    const native = await api.lookUp(path`/sandbox/${idOrName}`, replies.sandbox, call);
    return native && isInScope(native) ? starts.show(sandboxRecord(native)) : null;
  }

  return {
    check: (request, call) => checkCreate(account, catalog, request, call),
    create: (request, call) => create(account, catalog, request, call),

    async get(id, call) {
      if (!isId(id)) return null;
      const sandbox = await read(id, call);
      if (sandbox) deletions.notice(sandbox);
      return sandbox ?? deletions.remains(id, call);
    },

    async find(submission, call) {
      const sandbox = await read(nameFor(submission), call);
      return sandbox?.labels[Label.submission] === submission ? sandbox : null;
    },

    async setUp(sandbox, _request, call) {
      await moveDeadline(account, sandbox, call);
    },

    async list({ limit, cursor, labels }, call) {
      const ours = { ...labels, [Label.managed]: "1", [OwnLabel.network]: config.network };
      const query = {
        limit,
        cursor,
        labels: JSON.stringify(ours),
        regionIds: region.id,
        // The default order is by activity, which changes between pages.
        sort: "createdAt",
        order: "asc",
      };
      const { items, nextCursor } = await api.read(
        { path: "/sandbox", query },
        replies.sandboxes,
        call,
      );
      return {
        items: items.filter(isInScope).map(sandboxRecord),
        nextCursor: nextCursor ?? undefined,
      };
    },

    planSuspend: (sandbox) => planSuspend(sandbox, config.lifecycle.suspension.preserve),

    async suspend({ id }, preserve, call) {
      const verb = preserve === Preserve.FILESYSTEM ? "stop" : "pause";
      const request = { path: path`/sandbox/${id}/${verb}`, classify: lifecycleFailure };
      const reply = await api.send({ method: "POST", ...request }, call);
      return sandboxRecord(readJson(reply, replies.sandbox));
    },

    resume: (sandbox, call) => starts.send(sandbox, call),
    renew: (sandbox, seconds, call) => renew(account, sandbox, seconds, call),

    async extendLease(sandbox, _lease, call) {
      // Only traffic to the sandbox resets its idle time.
      await new Toolbox(account, sandbox).send("/version", { method: "GET" }, call);
      return hasLeaseDeadline(sandbox) ? moveDeadline(account, sandbox, call) : undefined;
    },

    async relabel({ id }, labels, call) {
      await api.send({ method: "PUT", path: path`/sandbox/${id}/labels`, json: { labels } }, call);
    },

    destroy: (sandbox, call) => deletions.send(sandbox, call),
    receiptFor,
    awaitDestroyed: (id) => deletions.hearsComplete(id),
    isDestroyed: (id, receipt, call) => deletions.isComplete(id, receipt, call),

    async preview({ id, native }, port, call) {
      if (native.public) {
        const message = `Sandbox ${id} has been made public, so a preview would not be protected. Make it private in Daytona.`;
        throw refused("CONFLICT", message);
      }
      const route = path`/sandbox/${id}/ports/${port}/preview-url`;
      const { url, token } = await api.read(route, replies.preview, call);
      return { access: "protected", url, headers: { "x-daytona-preview-token": token } };
    },

    guest: (sandbox) => createGuest(toolboxTransport(new Toolbox(account, sandbox), sandbox)),
  };
}
