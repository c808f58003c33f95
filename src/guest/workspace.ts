// The client's half of runtime/watching.py, forwarding.py and metrics.py.
import * as z from "zod";
import type { Call } from "../contract/call.js";
import { parseReply, refused } from "../contract/results.js";
import type { ForwardPort, SandboxMetrics, WatchPort } from "../contract/workspace.js";
import type { Explain } from "./failures.js";
import { explaining } from "./files/errors.js";
import type { Link } from "./link.js";
import { MiB } from "./script.js";

const notices = z.array(
  z.tuple([z.enum(["entry", "directory", "modified", "removed", "overflow"]), z.string()]),
);
const amount = z.number().nonnegative();
const space = z.object({ usedBytes: amount, totalBytes: amount });
const metrics = z.object({
  cpu: z.object({ usedCores: amount, totalCores: amount }),
  memory: space,
  disk: space,
});

async function release(link: Link, id: string, call: Call): Promise<void> {
  await link.ask({ name: "leases.end", args: { id } }, call);
}

export function createWatchPort(link: Link): WatchPort {
  const explain = explaining({ action: "watch for changes" });
  return {
    async open(id, root, call): Promise<void> {
      await link.ask({ name: "watching.open", args: { id, root }, explain }, call);
    },
    async next(id, number, holdSeconds, call) {
      const request = { name: "watching.next", args: { id, number }, holdSeconds, explain };
      return parseReply(notices, (await link.ask(request, call)).value, "a watch");
    },
    close: (id, call) => release(link, id, call),
  };
}

export function createForwardPort(link: Link): ForwardPort {
  const explain: Explain = ({ reason }) =>
    refused("UNAVAILABLE", `The connection in the sandbox failed (${reason}).`, { reason });
  const shared = { bulk: true, explain };
  const flag = (value: unknown): boolean => parseReply(z.boolean(), value, "a forward");
  return {
    async prepare(call): Promise<void> {
      await link.ask({ ...shared, name: "ping" }, call);
    },
    async open(id, port, call): Promise<void> {
      await link.ask({ ...shared, name: "forwarding.open", args: { id, port } }, call);
    },
    async send(id, { offset, bytes: body, ends }, holdSeconds, call) {
      const request = { name: "forwarding.send", args: { id, offset, ends }, body, holdSeconds };
      return flag((await link.ask({ ...shared, ...request, isPrivate: true }, call)).value);
    },
    async receive(id, offset, holdSeconds, call) {
      const request = { name: "forwarding.receive", args: { id, offset, most: MiB }, holdSeconds };
      const { value, pieces } = await link.ask({ ...shared, ...request }, call);
      return flag(value) ? null : pieces;
    },
    close: (id, call) => release(link, id, call),
  };
}

export async function readMetrics(link: Link, call: Call): Promise<SandboxMetrics> {
  const explain: Explain = ({ reason }) =>
    reason === "no-proc" ? refused("UNSUPPORTED", "Metrics need a Linux sandbox.") : undefined;
  const { value } = await link.ask({ name: "metrics.read", explain }, call);
  return parseReply(metrics, value, "a request for metrics");
}
