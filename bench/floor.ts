// The least that Daytona's simulator can take over a task: bare requests, with no retry and no
// guarantee, from a client that knows how long a transition lasts and so hardly polls.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { request } from "undici";
import * as z from "zod";
import { type Account, IMAGE, PACE, REGION } from "./contenders/contender.js";

const sandbox = z.object({ id: z.string(), state: z.string(), toolboxProxyUrl: z.string() });
const execution = z.object({ result: z.string() });

/** Creates a sandbox, runs any line of shell there, sees the sandbox gone, and gives what was printed. */
export async function bareTask({ url, apiKey }: Account, command?: string): Promise<string> {
  const headers = { authorization: `Bearer ${apiKey}`, "content-type": "application/json" };
  async function send(method: string, to: string, json?: object): Promise<unknown> {
    const body = json ? JSON.stringify(json) : null;
    const reply = await request(to, { method, headers, body });
    const text = await reply.body.text();
    if (reply.statusCode === 404) return undefined;
    assert.equal(reply.statusCode, 200, text);
    return text && JSON.parse(text);
  }

  const created = await send("POST", `${url}/sandbox`, { snapshot: IMAGE, target: REGION });
  const { id, toolboxProxyUrl } = sandbox.parse(created);
  async function reach(state: string): Promise<void> {
    await sleep(PACE.transitionMs - PACE.latencyMs);
    for (;;) {
      const shown = sandbox.optional().parse(await send("GET", `${url}/sandbox/${id}`));
      if ((shown?.state ?? "destroyed") === state) return;
    }
  }

  await reach("started");
  const ran =
    command && (await send("POST", `${toolboxProxyUrl}/${id}/process/execute`, { command }));
  await send("DELETE", `${url}/sandbox/${id}`);
  await reach("destroyed");
  return command ? execution.parse(ran).result : "";
}
