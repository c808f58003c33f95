import * as z from "zod";
import { type HttpContext, originOf, Refusal, type Route } from "../../kit/http.js";
import { capture } from "../capture.js";
import type { Cloud } from "../cloud.js";
import { createSandbox, createSchema } from "../create.js";
import { bodyOf } from "../errors.js";
import type { SandboxState } from "../records.js";
import type { Sandbox } from "../sandbox.js";

const captureSchema = z.object({ name: z.string(), includeMemory: z.boolean().default(false) });

/** The calls that move a sandbox. */
export function lifecycleRoutes(route: Route, cloud: Cloud): void {
  const { kit, account, sandboxes } = cloud;
  const reply = (c: HttpContext, { record }: Sandbox): Response =>
    c.json(sandboxes.show(record, originOf(c)));
  /** The sandbox in the path, which must be at rest or in the state `despite`. */
  const settled = (c: HttpContext, despite?: SandboxState): Sandbox => {
    account.require(c.req.method === "DELETE" ? "delete:sandboxes" : "write:sandboxes");
    const sandbox = sandboxes.get(c.req.param("id"));
    if (!sandbox.isChanging || sandbox.record.state === despite) return sandbox;
    throw new Refusal(409, "Sandbox state change in progress");
  };

  route("POST /sandbox", "create", async (c) => {
    account.require("write:sandboxes");
    const { sandbox, boot } = createSandbox(cloud, await bodyOf(c, createSchema));
    kit.effect("create", sandbox.record.id);
    boot();
    const stale = reply(c, sandbox);
    if (!sandbox.record.buildInfo) await untilStarted(sandbox);
    return stale;
  });

  route("GET /sandbox/:id", "read", (c) => reply(c, sandboxes.get(c.req.param("id"))));

  route("POST /sandbox/:id/start", "resume", async (c) => {
    const sandbox = settled(c, "archiving");
    const { id, state } = sandbox.record;
    if (state === "started") return reply(c, sandbox);
    requireState(sandbox, "stopped", "paused", "archived", "archiving");
    account.checkLasting(sandbox.record.autoDeleteInterval);
    sandboxes.checkQuota();
    kit.effect("resume", id);
    sandbox.start();
    if (state !== "archived") await untilStarted(sandbox);
    return reply(c, sandbox);
  });

  route("POST /sandbox/:id/recover", "resume", async (c) => {
    const sandbox = settled(c);
    const { id, recoverable, autoDeleteInterval } = sandbox.record;
    if (!recoverable) throw new Refusal(400, "Sandbox is not in a recoverable state");
    account.checkLasting(autoDeleteInterval);
    sandboxes.checkQuota();
    kit.effect("resume", id);
    sandbox.start();
    await untilStarted(sandbox);
    return reply(c, sandbox);
  });

  route("POST /sandbox/:id/stop", "suspend", (c) => {
    const sandbox = settled(c);
    requireState(sandbox, "started", "paused");
    kit.effect(sandbox.record.autoDeleteInterval === 0 ? "destroy" : "suspend", sandbox.record.id);
    sandbox.stop();
    return reply(c, sandbox);
  });

  route("POST /sandbox/:id/pause", "suspend", (c) => {
    const sandbox = settled(c);
    requireState(sandbox, "started");
    if (sandbox.record.sandboxClass === "container") {
      throw new Refusal(422, "Pausing is not supported for this sandbox class");
    }
    kit.effect("suspend", sandbox.record.id);
    sandbox.pause();
    return reply(c, sandbox);
  });

  route("POST /sandbox/:id/archive", "suspend", (c) => {
    const sandbox = settled(c);
    requireState(sandbox, "stopped");
    if (sandbox.record.autoDeleteInterval === 0) {
      throw new Refusal(400, "Ephemeral sandboxes cannot be archived");
    }
    kit.effect("suspend", sandbox.record.id);
    sandbox.archive();
    return reply(c, sandbox);
  });

  route("POST /sandbox/:id/snapshot", "capture", async (c) => {
    const body = await bodyOf(c, captureSchema);
    const sandbox = settled(c, "snapshotting");
    capture(cloud, sandbox, body);
    return reply(c, sandbox);
  });

  route("DELETE /sandbox/:id", "destroy", (c) => {
    const sandbox = settled(c, "pending_build");
    kit.effect("destroy", sandbox.record.id);
    if (sandbox.hasFailed) sandboxes.hide(sandbox);
    else sandbox.destroy();
    return reply(c, sandbox);
  });
}

function requireState(sandbox: Sandbox, ...allowed: SandboxState[]): void {
  if (sandbox.hasFailed) throw new Refusal(400, "Sandbox is in an errored state");
  const { state } = sandbox.record;
  if (!allowed.includes(state)) throw new Refusal(400, `Sandbox is ${state}, not ${allowed[0]}`);
}

/** The refusal names no id, although the sandbox remains. */
async function untilStarted(sandbox: Sandbox): Promise<void> {
  await sandbox.held();
  if (!sandbox.hasFailed || sandbox.isChanging) return;
  throw new Refusal(400, `Sandbox failed to start: ${sandbox.record.errorReason}`);
}
