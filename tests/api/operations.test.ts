import { Image, OutcomeUnknownError, type RecoveryReference, WaitAbortedError } from "beachside";
import { refused } from "beachside/adapter";
import { expect, test } from "vitest";
import { applyAndLose, failureOf, fake, throughJson } from "./support.js";

test("every submit form gives an operation whose result another client can also read", async () => {
  const { client, connect, provider } = await fake();
  const other = await connect();
  const finish = async <Result>(
    kind: string,
    submitting: Promise<{ reference: RecoveryReference; wait(): Promise<Result> }>,
  ) => {
    const operation = await submitting;
    expect(operation).toMatchObject({ kind, durability: "process" });
    const result = await operation.wait();
    const recovered = await other.recover(throughJson(operation.reference));
    await recovered.wait();
    expect(recovered.state).toBe("succeeded");
    return result;
  };
  const box = await finish("create", client.sandboxes.submitCreate());
  expect((await finish("renew", box.submitRenew({ forSeconds: 60 }))).expiresAt).toMatch(/^20/);
  expect((await finish("suspend", box.submitSuspend())).state).toBe("archived");
  expect((await finish("resume", box.submitResume())).execution).toBe("fresh");
  const { snapshot } = await finish("capture", box.submitSnapshot());
  expect((await finish("restore", snapshot.submitRestore())).state).toBe("running");
  await finish("snapshot.delete", snapshot.submitDelete());
  const volume = await finish("volume.create", client.volumes.submitCreate());
  await finish("volume.delete", client.volumes.submitDelete(volume.reference));
  const built = await finish(
    "image.build",
    client.images.submitBuild({ source: Image.oci("a:1") }),
  );
  await finish("image.delete", client.images.submitDelete(built.reference));
  await finish("destroy", box.submitDestroy());
  expect(provider.received).toHaveLength(12);
});

test("observe gives null until the provider is done, and sends nothing", async () => {
  const { client, provider, intercept } = await fake();
  const box = await client.sandboxes.create();
  void intercept().then((mutation) => mutation.accept());
  const operation = await box.submitSuspend();
  expect([await operation.observe(), operation.state]).toEqual([null, "accepted"]);
  provider.entries.get(box.id)!.nativeState = "paused";
  expect(await operation.observe()).toEqual({ state: "paused", preserve: "filesystem+memory" });
  expect(provider.received).toEqual(["sandbox.create", "sandbox.suspend"]);
});

test("with no evidence in time the error carries a reference, which later finds the sandbox", async () => {
  const { client, connect, provider, intercept } = await fake({ reconcileSeconds: 0 });
  const arrival = intercept();
  const creating = failureOf(client.sandboxes.create({ env: { TOKEN: "hush-hush" } }));
  const create = await arrival;
  create.lose();
  const error = await creating;
  expect(error).toBeInstanceOf(OutcomeUnknownError);
  expect(JSON.stringify(error)).not.toContain("hush");

  const { id } = create.apply();
  const recovered = await (await connect()).recover(throughJson(error.reference));
  expect(recovered.kind === "create" && (await recovered.wait()).id).toBe(id);
  expect(provider.received).toEqual(["sandbox.create"]);
});

test("an abort ends only the wait, unless onAbort says to destroy", async () => {
  for (const onAbort of [undefined, "destroy"] as const) {
    const { client, provider, intercept } = await fake();
    const abort = new AbortController();
    const arrival = intercept();
    const creating = failureOf(client.sandboxes.create({}, { signal: abort.signal, onAbort }));
    const create = await arrival;
    abort.abort();
    expect(await creating).toBeInstanceOf(WaitAbortedError);
    create.accept();
    await client.close();
    expect(provider.live("sandbox")).toHaveLength(onAbort ? 0 : 1);
  }
});

test.for([
  ["the client is closed in the same breath", undefined],
  ["the reason is another call's error", refused("CAPACITY", "No room.")],
])("onAbort still destroys when %s", async ([, reason]) => {
  const { client, provider, intercept } = await fake();
  const abort = new AbortController();
  const arrival = intercept();
  const options = { signal: abort.signal, onAbort: "destroy" } as const;
  const creating = failureOf(client.sandboxes.create({}, options));
  const create = await arrival;
  abort.abort(reason);
  const closing = client.close();
  expect(await creating).toMatchObject({ code: "WAIT_ABORTED", effect: "unknown" });
  create.accept();
  await closing;
  expect(provider.received).toEqual(["sandbox.create", "sandbox.destroy"]);
});

test("onReference is awaited before the request, and one that throws prevents it", async () => {
  const sentBefore: number[] = [];
  let broken = false;
  const { client, provider } = await fake({
    async onReference() {
      await Promise.resolve();
      if (broken) throw new Error("disk full");
      sentBefore.push(provider.received.length);
    },
  });
  const box = await client.sandboxes.create();
  expect(sentBefore[0]).toBe(0);
  broken = true;
  const error = await failureOf(box.destroy());
  expect(error).toMatchObject({ effect: "none", cause: { message: "disk full" } });
  expect([box.state, provider.received]).toEqual(["running", ["sandbox.create"]]);
});

test("a recovered capture sends its remaining stages only once it is continued", async () => {
  const saved: RecoveryReference[] = [];
  const { client, connect, provider } = await fake({
    onReference(reference) {
      saved.push(reference);
      if (reference.stage === "capture") return client.close();
      return undefined;
    },
  });
  provider.capturesStopped = true;
  await failureOf((await client.sandboxes.create()).snapshot());
  expect(saved.at(-1)).toMatchObject({ stage: "capture", sent: false });

  const impatient = await connect({ reconcileSeconds: 0 });
  const stalled = await failureOf((await impatient.recover(saved.at(-1))).wait());
  expect(stalled).toMatchObject({
    effect: "partial",
    message: expect.stringContaining("continue()"),
  });
  expect(provider.received).toEqual(["sandbox.create", "sandbox.suspend"]);

  const recovered = await (await connect()).recover(saved.at(-1));
  await recovered.continue();
  expect(await recovered.wait()).toMatchObject({ source: { state: "running", restarted: true } });
  expect(provider.received.slice(2)).toEqual(["snapshot.create", "sandbox.resume"]);
});

test("a refusal is reported, and resent only under retryRefusals", async () => {
  for (const retryRefusals of [false, true]) {
    const { client, provider, intercept } = await fake({ retryRefusals });
    void intercept().then((mutation) => mutation.refuse(true));
    const outcome = await client.sandboxes.create().then(
      ({ state }) => state,
      ({ code, effect }) => `${code} ${effect}`,
    );
    expect(outcome).toBe(retryRefusals ? "running" : "CAPACITY none");
    expect(provider.received).toHaveLength(retryRefusals ? 2 : 1);
  }
});

test("a prepared attempt sends nothing until it is submitted, and only once", async () => {
  const { client, connect, provider, intercept } = await fake();
  const attempt = await client.operations.prepare("create", { labels: { a: "b" } });
  expect(provider.received).toEqual([]);

  let marker: RecoveryReference<"create"> | undefined;
  void intercept().then(applyAndLose);
  await attempt.submit("job-1", { beforeSubmit: (reference) => (marker = reference) });
  expect(await failureOf(attempt.submit("job-1"))).toMatchObject({ code: "CONFLICT" });

  const other = await connect();
  const box = await other.operations.observe(throughJson(marker!));
  expect((await other.operations.inventory({ limit: 5 })).items).toEqual([
    { id: box?.id, state: "running" },
  ]);
  expect(provider.received).toEqual(["sandbox.create"]);
});

test("beforeSubmit stops an attempt by returning false or by throwing", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  const prepare = () => client.operations.prepare("destroy", { sandbox: box.reference });
  expect(await (await prepare()).submit("a", { beforeSubmit: () => false })).toBeNull();
  const throwing = { beforeSubmit: () => Promise.reject(new Error("no")) };
  expect(await failureOf((await prepare()).submit("b", throwing))).toMatchObject({
    effect: "none",
  });
  expect([box.state, provider.received]).toEqual(["running", ["sandbox.create"]]);

  const illegal = client.operations.prepare("resume", { sandbox: box.reference });
  expect(await failureOf(illegal)).toMatchObject({ code: "CONFLICT", effect: "none" });
  await (await (await prepare()).submit("c"))?.wait();
  expect(box.state).toBe("deleted");
});

test("aborting a call that waits in line leaves the call ahead of it alone", async () => {
  const { client, provider } = await fake({ onReference: () => new Promise(setImmediate) });
  const box = await client.sandboxes.create();
  const [reading, answer] = [gate(), gate()];
  provider.onTell = () => (reading.open(), answer.opened);
  const suspending = box.suspend();
  await reading.opened;

  const impatient = new AbortController();
  const resuming = failureOf(box.resume({ signal: impatient.signal }));
  await new Promise(setImmediate);
  impatient.abort();
  expect(await resuming).toMatchObject({ code: "WAIT_ABORTED", effect: "none" });
  answer.open();
  expect((await suspending).state).toBe("archived");
});

function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

test("getOrCreate claims no effect only if it neither made nor resumed the sandbox", async () => {
  const { client, provider } = await fake();
  provider.onMutation = (mutation) => {
    if (mutation.request === "resume") return mutation.refuse();
    mutation.apply().nativeState = "archived";
    mutation.accept();
  };
  const outcome = { sandbox: { id: "sandbox-1" } };
  for (const effect of ["partial", "none"]) {
    const error = await failureOf(client.sandboxes.getOrCreate("user-1"));
    expect(error).toMatchObject({ code: "CAPACITY", effect, outcome });
  }
});

test("a prepared attempt and an equal plain call do not share a request", async () => {
  const { client, provider, intercept } = await fake({ waitSeconds: 1 });
  const [first, second] = [await client.sandboxes.create(), await client.sandboxes.create()];
  const checking = client.operations.prepare("destroy", { sandbox: first.reference });
  expect(await first.destroy()).toMatchObject({ state: "deleted" });
  await checking;

  const attempt = await client.operations.prepare("capture", { sandbox: second.reference });
  const arrival = intercept();
  const plain = second.snapshot();
  const capture = await arrival;
  const vetoed = attempt.submit("mine", { beforeSubmit: () => false });
  capture.apply();
  capture.accept();
  await plain;
  expect([await vetoed, provider.live("snapshot").length]).toEqual([null, 1]);
});

test("snapshots asked for together are one, and a later one is never one that began earlier", async () => {
  const { client, provider } = await fake();
  const box = await client.sandboxes.create();
  await Promise.all([box.snapshot(), box.snapshot()]);
  expect(provider.live("snapshot")).toHaveLength(1);

  const earlier = await box.submitSnapshot();
  const later = await box.snapshot();
  expect(later.snapshot.id).not.toBe((await earlier.wait()).snapshot.id);
});

test("one observation goes through every stage that has ended since the reference was saved", async () => {
  const saved: RecoveryReference[] = [];
  const { client, provider, connect } = await fake({ onReference: (one) => saved.push(one) });
  provider.capturesStopped = true;
  const { snapshot } = await (await client.sandboxes.create()).snapshot();
  const first = saved.find(({ stage }) => stage === "stop")!;
  const seen = await (await connect()).operations.observe(first);
  expect(seen).toMatchObject({ snapshot: { id: snapshot.id } });
});
