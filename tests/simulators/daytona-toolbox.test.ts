import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { daytonaRig, form, until } from "./daytona-rig.js";

describe("commands", () => {
  test("the command is the shell's input, so under bash a cat eats the lines after it", async () => {
    const { create, exec } = await daytonaRig({ shell: "bash" });
    expect((await exec(await create(), "cat\necho eaten\n")).body.result).toBe("echo eaten\n");
  });

  test("output is merged, and each bad byte becomes U+FFFD", async () => {
    const { create, exec } = await daytonaRig();
    const script = String.raw`echo o; echo é >&2; printf '\377\000\342\202'; exit 7`;
    const { body } = await exec(await create(), script);
    expect(body).toEqual({ exitCode: 7, result: "o\né\n\ufffd\0\ufffd\ufffd" });
  });

  test("a background child holds the reply unless both its streams are redirected", async () => {
    const { create, exec } = await daytonaRig();
    const id = await create();
    expect((await exec(id, "(sleep 0.2; echo late) & echo up")).body.result).toContain("late");
    expect((await exec(id, "sleep 600 >/dev/null 2>&1 & echo up")).body.result).toBe("up\n");
  });

  test("a timeout is 408 with no output, even when only a child overran", async () => {
    const { create, exec } = await daytonaRig();
    const { status, body } = await exec(await create(), "sleep 600 & echo up", { timeout: 1 });
    expect([status, body.code, body.result]).toEqual([408, "PROCESS_EXECUTION_TIMEOUT", undefined]);
  });

  test("variables are layered, a bad cwd is exit code -1, and bad input is 400", async () => {
    const { create, exec } = await daytonaRig();
    const id = await create({ env: { A: "1", B: "2" } });
    const { body } = await exec(id, "echo $A$B $PWD", { envs: { B: "3" } });
    expect(body.result).toBe("13 /home/daytona\n");
    expect((await exec(id, "true", { cwd: "/missing" })).body.exitCode).toBe(-1);
    for (const bad of [{ command: " " }, { timeout: 0.5 }, { envs: { "a-b": "" } }]) {
      expect((await exec(id, "true", bad)).status).toBe(400);
    }
  });

  test("a load balancer can give up on a command, which runs on", async () => {
    const { create, exec, toolbox } = await daytonaRig({ silentExecuteSeconds: 0.01 });
    const id = await create();
    expect((await exec(id, "sleep 0.2; touch done")).status).toBe(504);
    await until(async () => {
      expect((await toolbox(id, "GET /files/download?path=done")).status).toBe(200);
    });
  });
});

describe("the proxy", () => {
  test("it replays a POST of declared length up to 256 KiB, and no other", async () => {
    const { create, exec, toolbox, simulator } = await daytonaRig({ replayPosts: true });
    const id = await create();
    await exec(id, "echo small >>log");
    await exec(id, `echo large >>log #${"x".repeat(256 * 1024)}`);
    const chunked = new Blob(['{"command":"echo chunked >>log"}']).stream();
    await toolbox(id, "POST /process/execute", chunked, { duplex: "half" });
    const log = await toolbox(id, "GET /files/download?path=log");
    expect(log.body).toBe("small\nsmall\nlarge\nchunked\n");
    expect(simulator.requests.filter(({ action }) => action === "exec")).toHaveLength(3);

    const upload = form({ "files[0].path": "twice", "files[0].file": Buffer.from("abc") });
    const { body } = await toolbox(id, "POST /files/bulk-upload", upload);
    expect(body.files).toEqual([{ path: "twice", bytes: 3 }]);
  });

  test("its status depends on why the sandbox is not running, and it wakes none", async () => {
    const { api, create, toolbox, settle, simulator } = await daytonaRig();
    const id = await create();
    const ask = () => toolbox(id, "GET /work-dir");
    const release = simulator.outside.hold();
    await api(`POST /sandbox/${id}/stop`);
    expect(await ask()).toMatchObject({ status: 502, body: "" });
    release();
    await settle();
    expect((await ask()).body).toMatchObject({
      statusCode: 400,
      message: expect.stringContaining("no IP address"),
    });
    await api(`POST /sandbox/${id}/archive`);
    await settle();
    expect((await ask()).body).toMatchObject({ statusCode: 404, source: "DAYTONA_PROXY" });
    await simulator.outside.remove(id);
    expect((await ask()).status).toBe(404);
    await simulator.clock.advance(120);
    expect((await ask()).status).toBe(401);
  });

  test("an open command keeps a sandbox awake, and ends in 502 when it is stopped", async () => {
    const { create, exec, get, toolbox, simulator } = await daytonaRig();
    const id = await create();
    const running = exec(id, "touch began; sleep 600");
    await until(async () => {
      expect((await toolbox(id, "GET /files/download?path=began")).status).toBe(200);
    });
    await simulator.clock.advance(3600);
    expect((await get(id)).state).toBe("started");
    await simulator.outside.stop(id);
    expect((await running).status).toBe(502);
  });
});

describe("files", () => {
  test("bytes survive a bulk upload and a download, whole or by range", async () => {
    const { create, send, toolbox } = await daytonaRig();
    const id = await create();
    const bytes = randomBytes(3_000_000);
    const upload = form({ "files[0].path": " new/é.bin ", "files[0].file": bytes });
    await toolbox(id, "POST /files/bulk-upload", upload);
    const download = async (headers = {}) => {
      const reply = await send(`GET /toolbox/${id}/files/download?path=new/é.bin`, undefined, {
        headers,
      });
      return [reply.status, Buffer.from(await reply.arrayBuffer()).toString("hex")];
    };
    expect(await download()).toEqual([200, bytes.toString("hex")]);
    expect(await download({ range: "bytes=2-4" })).toEqual([206, bytes.toString("hex", 2, 5)]);
  });

  test("one failure in a bulk upload is a 400, with the other files written", async () => {
    const { create, toolbox } = await daytonaRig();
    const upload = form({
      "files[0].path": "/tmp",
      "files[0].file": Buffer.alloc(2_000_000),
      "files[1].path": "kept",
      "files[1].file": Buffer.from("abc"),
    });
    const { status, body } = await toolbox(await create(), "POST /files/bulk-upload", upload);
    expect([status, body.errors.length, body.files]).toEqual([
      400,
      1,
      [{ path: "kept", bytes: 3 }],
    ]);
  });

  test("an aborted upload leaves a partial file", async () => {
    const { create, toolbox, simulator } = await daytonaRig();
    const id = await create();
    const giveUp = new AbortController();
    const endless = new ReadableStream({ start: (stream) => stream.enqueue(Buffer.from("half")) });
    const init = { duplex: "half", signal: giveUp.signal } as const;
    const upload = toolbox(id, "POST /files/upload-v2?path=part", endless, init);
    const read = async () => (await toolbox(id, "GET /files/download?path=part")).body;
    await until(async () => expect(await read()).toBe("half"));
    giveUp.abort();
    await expect(upload).rejects.toThrow("abort");
    await until(() =>
      expect(simulator.requests.find((r) => r.action === "upload")?.status).toBeDefined(),
    );
    expect(await read()).toBe("half");
  });

  test("each release has its own single upload, and the older has empty error bodies", async () => {
    const { create, toolbox, simulator } = await daytonaRig();
    const id = await create();
    const upload = async (route: string) =>
      (await toolbox(id, `POST /files/${route}?path=f`, form({ file: Buffer.from("x") }))).status;
    const missing = () => toolbox(id, "GET /files/download?path=missing");
    expect([await upload("upload"), await upload("upload-v2")]).toEqual([404, 200]);
    expect((await missing()).body).toMatchObject({
      code: "FILE_NOT_FOUND",
      source: "DAYTONA_DAEMON",
    });
    expect((await toolbox(id, "GET /files/download?path=/tmp")).status).toBe(400);
    simulator.configure({ server: "older" });
    expect([await upload("upload"), await upload("upload-v2")]).toEqual([200, 404]);
    expect(await missing()).toMatchObject({ status: 404, body: "" });
  });

  test("a bulk download reports a missing file in a part of a 200", async () => {
    const { create, toolbox } = await daytonaRig();
    const reply = await toolbox(await create(), "POST /files/bulk-download", { paths: ["no"] });
    expect(reply.status).toBe(200);
    expect(reply.body).toMatch(/^--DAYTONA-FILE-BOUNDARY\r\n.*name="error".*FILE_NOT_FOUND/s);
  });
});

test("a preview needs the token, which changes on a start and lingers two minutes", async () => {
  const { api, create, exec, simulator } = await daytonaRig();
  const id = await create();
  const preview = async () => (await api(`GET /sandbox/${id}/ports/8000/preview-url`)).body;
  const { url, token } = await preview();
  const visit = (key: string) =>
    fetch(`${url}/page`, { redirect: "manual", headers: { "x-daytona-preview-token": key } });
  expect([(await visit("")).status, (await visit(token)).status]).toEqual([307, 502]);
  await exec(id, "echo hi >page; python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &");
  await until(async () => expect(await (await visit(token)).text()).toBe("hi\n"));

  await simulator.outside.stop(id);
  expect((await preview()).token).toBe(token);
  await api(`POST /sandbox/${id}/start`);
  expect((await preview()).token).not.toBe(token);
  expect((await visit(token)).status).toBe(502);
  await simulator.clock.advance(120);
  expect((await visit(token)).status).toBe(307);
});
