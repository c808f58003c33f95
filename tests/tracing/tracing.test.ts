import { context, SpanKind, SpanStatusCode } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  type ReadableSpan,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { Beachside, type ConnectOptions } from "beachside";
import { startDaytonaSimulator } from "beachside/simulators";
import { expect, it, onTestFinished, vi } from "vitest";

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

async function traced(options: ConnectOptions = {}) {
  const exporter = new InMemorySpanExporter();
  const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const tracer = provider.getTracer("test");
  const simulator = await startDaytonaSimulator();
  onTestFinished(() => simulator.close());
  const client = await Beachside.connect(simulator.adapter(), { tracer, ...options });
  onTestFinished(() => client.close());
  const spans = (name = "beachside.") =>
    exporter.getFinishedSpans().filter((span) => span.name.startsWith(name));
  return { simulator, client, tracer, spans };
}

function statesIn(span: ReadableSpan | undefined, kind: string) {
  const events = span!.events.filter(({ attributes }) => attributes?.["beachside.kind"] === kind);
  return events.map(({ attributes }) => attributes?.["beachside.to"]);
}

it("makes one span for each operation, with its own and its resource's transitions", async () => {
  const { client, spans } = await traced();
  const box = await client.sandboxes.create();
  await box.exec(["true"]);
  await Promise.all([box.suspend(), box.suspend()]);
  await box.resume();
  await box.destroy();

  expect(spans().map((span) => [span.name, statesIn(span, "sandbox")])).toEqual([
    ["beachside.create", ["creating", "running"]],
    ["beachside.exec", []],
    ["beachside.suspend", ["suspending", "archived"]],
    ["beachside.resume", ["resuming", "running"]],
    ["beachside.destroy", ["deleting", "deleted"]],
  ]);
  expect(statesIn(spans()[2], "operation")).toEqual([
    "prepared",
    "sending",
    "accepted",
    "succeeded",
  ]);
  for (const span of spans()) {
    expect(span).toMatchObject({
      kind: SpanKind.CLIENT,
      status: { code: SpanStatusCode.UNSET },
      attributes: { "beachside.provider": "daytona", "beachside.resource.id": box.id },
    });
  }
});

it("traces volumes, snapshots, processes and commands with live output", async () => {
  const { client, spans } = await traced();
  const box = await client.sandboxes.create();
  await box.exec(["true"], { onOutput: () => {} });
  await (await box.processes.start({ command: { kind: "argv", argv: ["true"] } })).wait();
  await (await box.snapshot()).snapshot.delete();
  await (await client.volumes.create({})).delete();

  expect(spans().map(({ name }) => name.replace("beachside.", ""))).toEqual([
    "create",
    "exec",
    "process.start",
    "capture",
    "snapshot.delete",
    "volume.create",
    "volume.delete",
  ]);
  expect(statesIn(spans("beachside.capture")[0], "sandbox")).toContain("capturing");
  expect(statesIn(spans("beachside.volume.create")[0], "volume")).toEqual(["creating", "ready"]);
});

it("puts each span under its own caller's, also when calls wait in line", async () => {
  const { client, tracer, spans } = await traced({ limits: { concurrentCreates: 1 } });
  const under = <T>(name: string, work: () => Promise<T>) =>
    tracer.startActiveSpan(name, (span) => work().finally(() => span.end()));
  const [box] = await Promise.all([
    under("first", () => client.sandboxes.create()),
    under("second", () => client.sandboxes.create()),
  ]);
  await Promise.all([under("third", () => box.suspend()), under("fourth", () => box.resume())]);

  const parents = ["first", "second", "third", "fourth"].map(
    (name) => spans(name)[0]!.spanContext().spanId,
  );
  expect(spans().map((span) => span.parentSpanContext?.spanId)).toEqual(parents);
});

it("shows a lost reply that was reconciled as an event of a span that succeeds", async () => {
  const { simulator, client, spans } = await traced();
  simulator.inject({ kind: "drop-after", action: "create" });
  await client.sandboxes.create();
  expect(spans().map(({ status }) => status.code)).toEqual([SpanStatusCode.UNSET]);
  expect(statesIn(spans()[0], "operation")).toContain("outcome-unknown");
});

it("ends a span in error at an unknown outcome, and gives the recovery a span of its own", async () => {
  const { simulator, client, spans } = await traced({ reconcileSeconds: 0 });
  const box = await client.sandboxes.create();
  const release = simulator.outside.hold();
  simulator.inject({ kind: "drop-after", action: "suspend" });
  const { reference } = await box.suspend().catch((error) => error);
  release();
  await (await client.recover(reference)).wait();

  const submission = { "beachside.submission": reference.submission };
  expect(spans("beachside.suspend")).toMatchObject([
    {
      status: { code: SpanStatusCode.ERROR },
      attributes: { ...submission, "error.type": "OUTCOME_UNKNOWN", "beachside.effect": "unknown" },
    },
    { status: { code: SpanStatusCode.UNSET }, attributes: submission },
  ]);
  expect(statesIn(spans("beachside.suspend")[1], "sandbox")).toContain("archived");
});

it("records errors without keys, variables, commands or output", async () => {
  const { simulator, client, spans } = await traced();
  const env = { TOKEN: "variable-secret" };
  const box = await client.sandboxes.create({ env, labels: { user: "label-secret" } });
  await box.exec(["sh", "-c", "echo argument-secret $TOKEN; exit 3"], { check: false });
  simulator.inject({
    kind: "refuse",
    action: "create",
    status: 400,
    message: `echo ${simulator.apiKey} variable-secret`,
  });
  await expect(client.sandboxes.create({ env })).rejects.toThrow("echo");

  expect(spans()[2]).toMatchObject({
    status: { code: SpanStatusCode.ERROR, message: expect.stringContaining("[redacted]") },
    attributes: { "beachside.effect": "none" },
  });
  const recorded = JSON.stringify(spans().map((s) => [s.name, s.attributes, s.events, s.status]));
  expect(recorded).not.toContain(simulator.apiKey);
  expect(recorded).not.toContain("-secret");
});

it("ends the spans of an aborted wait and of one that nobody waited for", async () => {
  const { simulator, client, spans } = await traced();
  const [first, second] = await Promise.all([client.sandboxes.create(), client.sandboxes.create()]);
  simulator.outside.hold();
  const stop = new AbortController();
  const waiting = (await first.submitSuspend()).wait({ signal: stop.signal });
  stop.abort();
  await expect(waiting).rejects.toMatchObject({ code: "WAIT_ABORTED" });
  await second.submitSuspend();
  await client.close();
  expect(spans("beachside.suspend").map(({ attributes }) => attributes["error.type"])).toEqual([
    "WAIT_ABORTED",
    undefined,
  ]);
});

it.each(["startSpan", "addEvent", "setAttributes", "end"])(
  "carries on when the tracer's %s throws",
  async (method) => {
    const warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    onTestFinished(() => warned.mockRestore());
    const broken = {
      [method]: () => {
        throw new Error("broken");
      },
    };
    const span = { addEvent() {}, setAttributes() {}, setStatus() {}, end() {}, ...broken };
    const { client } = await traced({ tracer: { startSpan: () => span, ...broken } });
    const box = await client.sandboxes.create();
    expect(await box.destroy()).toMatchObject({ state: "deleted" });
    expect(warned).toHaveBeenCalledWith(expect.stringContaining("broken"), "BeachsideWarning");
  },
);
