import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { describe, expect, test } from "vitest";
import { call } from "../support/transport.js";
import { appears, eventually, guestOn, IMAGES, pattern, request, until } from "./support.js";

const COUNT = "echo x >>runs; cat runs";
const RECORDS = ".beachside/box";

describe.each(IMAGES)("under $shell", (image) => {
  test.each(["replay", "concurrent-replay", "noise"] as const)(
    "a command runs once and answers truly despite %s",
    async (fault) => {
      const { run, transport, at } = guestOn(image);
      transport.inject(fault);
      expect((await run(`wc -c; ${COUNT}`, { stdin: pattern(100_000) })).text).toBe("100000\nx\n");
      expect(readFileSync(at("runs"), "utf8")).toBe("x\n");
    },
  );

  test.each(["lost-reply", "cut-reply"] as const)(
    "its result can be read after a %s",
    async (fault) => {
      const { commands, result, transport } = guestOn(image);
      const launch = request(`${COUNT}; exit 4`);
      transport.inject(fault);
      await expect(commands.start(launch, 100, call)).rejects.toMatchObject({ effect: "unknown" });
      expect(await result(launch.id)).toMatchObject({ text: "x\n", exitCode: 4 });
    },
  );

  test("a command whose supervisor is gone ends with no exit code, and with what it wrote", async () => {
    const { commands, result, at } = guestOn(image);
    const launch = request(`echo partial; ${until("never")}`);
    const claim = (file: string) =>
      readFileSync(at(`${RECORDS}/claims/${launch.id}/${file}`), "utf8");
    await commands.start(launch, 0, call);
    await eventually(() => expect(claim("out")).toContain("partial\n"));
    for (const file of ["claim", "group"]) process.kill(-parseInt(claim(file)), "SIGKILL");
    expect(await result(launch.id)).toMatchObject({
      text: "partial\n",
      exitCode: null,
      timedOut: false,
      truncated: false,
    });
  });

  test("claims go after a day, unless they are still in use", async () => {
    const { commands, run, result, at } = guestOn(image);
    const [old, recent, running] = [
      request("true"),
      request("true"),
      request(`: >up; ${until("go")}`),
    ];
    await commands.start(old, 100, call);
    await commands.start(recent, 100, call);
    await commands.start(running, 0, call);
    await appears(at("up"));
    const backdate = (path: string, hours: number) => {
      const then = new Date(Date.now() - hours * 3_600_000);
      utimesSync(at(`${RECORDS}/${path}`), then, then);
    };
    rmSync(at(`${RECORDS}/hours`), { recursive: true });
    mkdirSync(at(`${RECORDS}/hours`));
    for (const [hours, launches] of [
      [25, [running, old]],
      [23, [recent]],
    ] as const) {
      writeFileSync(at(`${RECORDS}/hours/${hours}`), launches.map(({ id }) => `${id}\n`).join(""));
      for (const path of [`hours/${hours}`, ...launches.map(({ id }) => `claims/${id}`)])
        backdate(path, hours);
    }
    await run("true");
    await eventually(async () => expect(await commands.observe(old.id, 0, call)).toBeNull());
    expect(await commands.observe(recent.id, 0, call)).toMatchObject({ state: "collected" });
    writeFileSync(at("go"), "");
    expect((await result(running.id)).exitCode).toBe(0);
  });
});

test("cancelling bars a request that arrives late", async () => {
  const { commands, transport, at } = guestOn();
  const launch = request(COUNT);
  transport.inject("lost-request");
  await expect(commands.start(launch, 100, call)).rejects.toMatchObject({ effect: "unknown" });
  expect(await commands.observe(launch.id, 100, call)).toBeNull();
  await commands.cancel(launch.id, call);
  await transport.execute(transport.requests[0]!.text);
  expect(existsSync(at("runs"))).toBe(false);
  expect(await commands.observe(launch.id, 0, call)).toMatchObject({
    state: "refused",
    error: { effect: "none" },
  });
});

test("the next call removes delivered output, and a late replay still does not run", async () => {
  const { commands, run, transport, at } = guestOn();
  const launch = request(`${COUNT}; exit 2`);
  await commands.start(launch, 100, call);
  await run("true");
  expect(statSync(at(`${RECORDS}/claims/${launch.id}/out`)).size).toBe(0);
  await transport.execute(transport.requests[0]!.text);
  expect(await commands.observe(launch.id, 0, call)).toEqual({ state: "collected", exitCode: 2 });
  expect(readFileSync(at("runs"), "utf8")).toBe("x\n");
});

test("a keyed command keeps its output, and its key refuses other input", async () => {
  const { run, transport } = guestOn();
  const keyed = { id: "a".repeat(24), fingerprint: "one", stdin: pattern(100_000) };
  for (let repeat = 0; repeat < 3; repeat += 1) expect((await run(COUNT, keyed)).text).toBe("x\n");
  await expect(run(COUNT, { ...keyed, fingerprint: "two" })).rejects.toMatchObject({
    code: "CONFLICT",
    effect: "none",
  });
  expect(
    transport.requests.filter(({ kind, text }) => kind === "upload" && existsSync(text)),
  ).toEqual([]);
});

test("a refused directory stays refused for a replay, but leaves a key free", async () => {
  const { commands, run, transport, at } = guestOn();
  const launch = request(COUNT, { cwd: "later" });
  const keyed = { id: "b".repeat(24), fingerprint: "one", cwd: "later" };
  transport.inject("lost-reply");
  await expect(commands.start(launch, 100, call)).rejects.toMatchObject({ effect: "unknown" });
  await expect(run(COUNT, keyed)).rejects.toMatchObject({ code: "NOT_FOUND" });
  mkdirSync(at("later"));
  await transport.execute(transport.requests[0]!.text);
  expect(await commands.observe(launch.id, 0, call)).toMatchObject({
    state: "refused",
    error: { code: "NOT_FOUND" },
  });
  expect((await run(COUNT, keyed)).text).toBe("x\n");
});

test("a claim is private, and a finished command leaves no process behind", async () => {
  const { run, at } = guestOn();
  await run("true");
  const claim = at(`${RECORDS}/claims/${readdirSync(at(`${RECORDS}/claims`))[0]}`);
  expect(statSync(claim).mode & 0o777).toBe(0o700);
  const supervisor = parseInt(readFileSync(`${claim}/claim`, "utf8"));
  await eventually(() => expect(() => process.kill(-supervisor, 0)).toThrow("ESRCH"));
});

test("a command that removes the records is not given a made-up result, and the next one runs", async () => {
  const { run } = guestOn();
  await expect(run("rm -rf .beachside")).rejects.toMatchObject({ effect: "unknown" });
  expect((await run("echo fine")).text).toBe("fine\n");
});
