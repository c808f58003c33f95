import { Readable } from "node:stream";
import type { Machine } from "../../../host/index.js";
import { type HttpContext, type HttpServer, Refusal } from "../../kit/http.js";
import type { SimulatorAction } from "../../kit/types.js";
import type { Cloud } from "../cloud.js";
import { toolboxError } from "../errors.js";
import type { Sandbox } from "../sandbox.js";

/** What the daemon in a running sandbox does with a request. `guest` throws once it is down. */
export type DaemonHandler = (
  c: HttpContext,
  guest: () => Machine,
  sandbox: Sandbox,
) => Response | Promise<Response>;
export type DaemonRoute = (
  operation: string,
  action: SimulatorAction,
  handler: DaemonHandler,
) => void;

const REPLAYABLE_BYTES = 256 * 1024;
const DENIAL_MS = 5000;
const INVALID_TOKEN = "authentication failed: Bearer token is invalid";
const GOING_DOWN = new Set(["started", "stopping", "pausing", "destroying"]);

/** The proxy in front of every sandbox's daemon, under `/toolbox/<sandbox id>`. */
export function serveProxy(http: HttpServer, cloud: Cloud): DaemonRoute {
  const { account } = cloud;
  const route = http.service({
    prefix: "/toolbox/:sandboxId",
    refuse: (refusal, c) => toolboxError(account, refusal, c),
  });
  let replays = 0;

  return (operation, action, handler) =>
    route(operation, action, async (c) => {
      const sandbox = admit(cloud, c);
      const guest = (): Machine => {
        if (sandbox.isUp) return sandbox.machine;
        throw new Refusal(502, "the daemon is down");
      };
      return whileUp(sandbox, c, async () => {
        if (account.switches.replayPosts && isReplayable(c)) {
          // The first reply is lost. The replay alternately waits for the first to finish, and
          // overlaps it.
          const first = (async () => handler(c, guest, sandbox))().catch(() => {});
          if (replays++ % 2 === 0) await first;
        }
        return handler(c, guest, sandbox);
      });
    });
}

/** The request's body. One that the proxy could replay can be read twice. */
export async function rawBodyOf(c: HttpContext): Promise<Readable> {
  const isRead = c.env.incoming.readableDidRead;
  if (!isRead && !isReplayable(c)) return c.env.incoming;
  return Readable.from([Buffer.from(await c.req.arrayBuffer())]);
}

function isReplayable(c: HttpContext): boolean {
  const length = Number(c.req.header("content-length") ?? 0);
  return c.req.method === "POST" && length > 0 && length <= REPLAYABLE_BYTES;
}

function admit({ kit, account, sandboxes }: Cloud, c: HttpContext): Sandbox {
  const id = c.req.param("sandboxId") ?? "";
  const sandbox = sandboxes.live.get(id);
  const hasKey = account.accepts(c.req.header("authorization"));
  if (hasKey && sandboxes.rememberedByProxy.has(id)) throw new Refusal(404, "sandbox not found");
  if (!sandbox || !(hasKey || sandbox.acceptsToken(c.req.header("x-daytona-preview-token")))) {
    throw new Refusal(401, INVALID_TOKEN);
  }
  if (account.fails("access-check")) sandbox.deniedUntil = kit.clock.now() + DENIAL_MS;
  if (kit.clock.now() < sandbox.deniedUntil) throw new Refusal(401, INVALID_TOKEN);
  sandbox.lastProxiedAt = kit.clock.now();
  if (sandbox.isUp) return sandbox;

  const { state } = sandbox.record;
  if (GOING_DOWN.has(state)) throw new Refusal(502, "the daemon is down");
  if (state === "archived") throw new Refusal(404, "sandbox container not found");
  throw new Refusal(account.switches.stoppedStatus, "no IP address found. Is the Sandbox started?");
}

/** Keeps the sandbox from idling while the work lasts, and gives a 502 if it goes down first. */
async function whileUp(
  sandbox: Sandbox,
  c: HttpContext,
  work: () => Promise<Response>,
): Promise<Response> {
  const isActivity = c.req.header("x-daytona-skip-last-activity-update") !== "true";
  const call = { isActivity, end: (): void => {} };
  try {
    return await new Promise<Response>((resolve, reject) => {
      call.end = () => reject(new Refusal(502, "the daemon is down"));
      sandbox.proxied.add(call);
      work().then(resolve, reject);
    });
  } finally {
    sandbox.proxied.delete(call);
    if (isActivity) sandbox.touch();
  }
}
