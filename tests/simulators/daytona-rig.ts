// Plain HTTP against the Daytona simulator, with no adapter in between.
import { type DaytonaSimulatorOptions, startDaytonaSimulator } from "beachside/simulators";
import { onTestFinished, vi } from "vitest";

export function until<Value>(check: () => Value | Promise<Value>) {
  return vi.waitFor(check, { timeout: 100_000, interval: 5 });
}

export async function daytonaRig(options: DaytonaSimulatorOptions = {}) {
  const simulator = await startDaytonaSimulator({ transitionMs: 0, ...options });
  onTestFinished(() => simulator.close());
  const { origin } = new URL(simulator.url);

  /** Sends a request such as `POST /api/sandbox`. A plain object goes as JSON. */
  const send = (line: string, body?: unknown, init: RequestInit = {}) => {
    const [method, path] = line.split(" ");
    const isJson = body?.constructor === Object;
    return fetch(origin + path, {
      method,
      body: isJson ? JSON.stringify(body) : (body as RequestInit["body"]),
      ...init,
      headers: {
        authorization: `Bearer ${simulator.apiKey}`,
        ...(isJson && { "content-type": "application/json" }),
        ...(init.headers as Record<string, string>),
      },
    });
  };
  const call = async (...request: Parameters<typeof send>) => {
    const reply = await send(...request);
    const text = await reply.text();
    const body = reply.headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
    return { status: reply.status, headers: reply.headers, body };
  };
  const api = (line: string, body?: unknown, init?: RequestInit) =>
    call(line.replace(" ", " /api"), body, init);
  const toolbox = (id: string, line: string, body?: unknown, init?: RequestInit) =>
    call(line.replace(" ", ` /toolbox/${id}`), body, init);

  return {
    simulator,
    send,
    api,
    toolbox,
    /** Lets every transition under way end. */
    settle: () => simulator.clock.advance(1),
    get: async (id: string) => (await api(`GET /sandbox/${id}`)).body,
    exec: (id: string, command: string, more = {}) =>
      toolbox(id, "POST /process/execute", { command, ...more }),
    create: async (body = {}): Promise<string> => {
      const reply = await api("POST /sandbox", body);
      if (reply.status !== 200) throw new Error(JSON.stringify(reply.body));
      return reply.body.id;
    },
  };
}

export function form(fields: Record<string, string | Uint8Array<ArrayBuffer>>) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    data.append(name, typeof value === "string" ? value : new Blob([value]));
  }
  return data;
}
