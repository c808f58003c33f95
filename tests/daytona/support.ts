import { once } from "node:events";
import {
  createServer,
  type IncomingMessage,
  type RequestListener,
  type ServerResponse,
} from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { Beachside, type BeachsideError, type ConnectOptions } from "beachside";
import { adapterSuite } from "beachside/adapter/testing";
import type { DaytonaOptions } from "beachside/daytona";
import { type DaytonaSimulatorOptions, startDaytonaSimulator } from "beachside/simulators";
import { afterAll, expect, onTestFinished } from "vitest";

export const VM = "daytona-vm-small";

export const sh = (script: string) => ({ command: { kind: "shell", script } }) as const;

/** A loopback server that notes the key of each request. */
export async function listen(answer: RequestListener = (_request, response) => response.end()) {
  const keys: (string | undefined)[] = [];
  const server = createServer((request, response) => {
    keys.push(request.headers.authorization);
    answer(request, response);
  });
  server.on("upgrade", (_request, socket) => socket.destroy());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, keys };
}

export async function simulate(switches: DaytonaSimulatorOptions = {}) {
  const sim = await startDaytonaSimulator({ transitionMs: 1, recordBodies: true, ...switches });
  onTestFinished(() => sim.close());

  const connect = async (config: Partial<DaytonaOptions> = {}, options?: ConnectOptions) => {
    const client = await Beachside.connect(sim.adapter(config), options);
    onTestFinished(() => client.close());
    return client;
  };

  /** The JSON body of each request for an operation. */
  const sent = (operation: string) =>
    sim.requests
      .filter((request) => request.operation === operation)
      .map((request) => JSON.parse(request.sent?.body || "{}"));

  /** The operations that `work` requests, in order. */
  const requestsOf = async (work: () => Promise<unknown>) => {
    const before = sim.requests.length;
    await work();
    return sim.requests.slice(before).map(({ operation }) => operation);
  };

  /** Expects a refusal, and that by the simulator's own records nothing was made or changed. */
  const refuses = async (work: () => Promise<unknown>, code: string, message: RegExp | string) => {
    const before = [...sim.effects];
    const error = await failure(work());
    expect(error).toMatchObject({ code, effect: "none" });
    expect(error.message).toMatch(message);
    expect(sim.effects).toEqual(before);
    return error;
  };

  /** A request that someone else makes with the same key. */
  const raw = async (method: string, path: string, body?: object) => {
    const response = await fetch(sim.url + path, {
      method,
      headers: { authorization: `Bearer ${sim.apiKey}`, "content-type": "application/json" },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    expect(response.ok, text).toBe(true);
    return JSON.parse(text || "{}");
  };

  /** An endpoint for reads that overlays `fields` on each record, for what the simulator never has. */
  const amending = async (fields: object) => {
    const { url } = await listen((request, response) => {
      void raw("GET", request.url!).then((body) =>
        response.end(JSON.stringify(Array.isArray(body) ? body : { ...body, ...fields })),
      );
    });
    return url;
  };

  /** Puts a hop in front of the toolbox of sandboxes made from now on, and gives its origin. */
  const frontToolbox = async (
    hop: (pass: () => Promise<Response>, request: IncomingMessage) => Promise<Response>,
  ) => {
    const relay = async (request: IncomingMessage, response: ServerResponse) => {
      const body = await buffer(request);
      const headers = { authorization: `Bearer ${sim.apiKey}`, "content-type": "application/json" };
      const pass = () => fetch(new URL(request.url!, sim.url), { method: "POST", headers, body });
      const reply = await hop(pass, request);
      response.writeHead(reply.status).end(await reply.text());
    };
    const { url } = await listen((request, response) => void relay(request, response));
    sim.configure({ toolboxProxyUrl: `${url}/toolbox` });
    return url;
  };

  return { sim, connect, frontToolbox, sent, requestsOf, refuses, raw, amending };
}

/** A simulator with one client. */
export async function connected(
  config?: Partial<DaytonaOptions>,
  switches?: DaytonaSimulatorOptions,
  options?: ConnectOptions,
) {
  const rig = await simulate(switches);
  return { ...rig, client: await rig.connect(config, options) };
}

export function failure(call: Promise<unknown>): Promise<BeachsideError> {
  return call.then(
    () => expect.unreachable("the call should have been rejected"),
    (error) => error,
  );
}

export async function conformance(kind: "container" | "VM", server: "older" | "newer") {
  const sim = await startDaytonaSimulator({ server, organizationStatus: 200 });
  afterAll(() => sim.close());
  adapterSuite({
    name: `a Daytona ${kind} on the ${server} server`,
    connect: () => sim.adapter(kind === "VM" ? { image: VM } : {}),
    without: kind === "VM" ? ["mountsAtRestore"] : [],
  });
}
