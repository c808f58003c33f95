// Where the runtime keeps things, and how it meets a provider's variables, pauses and network.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Beachside, type SandboxHandle } from "beachside";
import { describe, expect, it } from "vitest";
import { account, cloud, failure, many, PROVIDERS, sh, untilFile } from "../fleets/support.js";
import { unshared } from "../local/helpers.js";
import { tempRoot } from "../support/local.js";
import { CLOUDS } from "../support/providers.js";
import { startRelay } from "../support/relay.js";

const said = async (box: SandboxHandle, script: string) =>
  (await box.exec(sh(script))).stdoutText();
/** Every directory that a simulated or local guest can write to. */
const WRITABLE = '"$HOME" /tmp/ /dev/shm /var/lib/beachside';

describe.concurrent.each(PROVIDERS)("on %s", (name) => {
  it("nothing of ours is in the way in the home, and git clean makes no command run twice", async () => {
    await using rig = await account(name);
    const box = await rig.client.sandboxes.create({ env: { TOKEN: "swordfish" } });
    // Boat keeps nothing but the home.
    expect(await said(box, "ls -A")).toBe(name === "boat" ? ".local\n" : "");
    expect(await said(box, 'grep -rl "$TOKEN" . || :')).toBe("");
    const keyed = () =>
      box.exec(sh("git init -q .; echo x >>/tmp/n; cat /tmp/n"), { idempotencyKey: "k" });
    await keyed();
    await box.exec(["git", "clean", "-xfdq"]);
    expect([(await keyed()).stdoutText(), await said(box, "cat /tmp/n")]).toEqual(["x\n", "x\n"]);
  });

  it("commands get variables that would break a shell, and a snapshot holds none", async () => {
    await using rig = await account(name);
    const env = {
      PATH: "/opt/venv/bin:$PATH",
      HOME: "/none",
      LD_PRELOAD: "/none.so",
      TOKEN: "swordfish",
    };
    const box = await rig.client.sandboxes.create({ env });
    const show = 'echo "$PATH $HOME $LD_PRELOAD $TOKEN"';
    const expected = `${Object.values(env).join(" ")}\n`;
    const elsewhere = await (await rig.connect()).sandboxes.get(box.reference);
    expect([await said(box, show), await said(elsewhere, show)]).toEqual([expected, expected]);
    await box.writeTextFile("note", "kept");

    const copy = await (await box.snapshot()).snapshot.restore({});
    const search = `echo "\${TOKEN-unset}"; cat note; env | grep sword; grep -rsl sword"fish" ${WRITABLE}; :`;
    expect(await said(copy, search)).toBe("unset\nkept");
  });

  it("commands leave under a kibibyte each", async () => {
    await using rig = await account(name);
    const box = await rig.client.sandboxes.create();
    const used = async () => parseInt(await said(box, `du -skc ${WRITABLE} 2>&- | tail -n 1`));
    await used();
    const [before, count] = [await used(), name === "local" ? 1000 : 30];
    await many(2, async () => {
      for (let run = 0; run < count / 2; run += 1) await box.exec(["echo", "out"]);
    });
    expect((await used()) - before).toBeLessThan(count);
  });
});

it.concurrent.for(["local", "boxd", "daytona"] as const)(
  "a deadline stands still while a sandbox on %s is paused",
  async (name) => {
    const vm = name === "daytona" ? { image: "daytona-vm-small" } : {};
    await using rig = name === "local" ? await account(name) : await cloud(name, {}, vm);
    const box = await rig.client.sandboxes.create();
    // On a slow machine the deadline may rightly pass, so a longer one is then tried.
    for (let deadlineSeconds = 4; ; deadlineSeconds *= 3) {
      const [up, go] = [`up${deadlineSeconds}`, `go${deadlineSeconds}`];
      const began = performance.now();
      const ending = box.exec({ ...sh(`: >${up}; ${untilFile(go)}; echo done`), deadlineSeconds });
      const result = ending.then(
        (output) => output.stdoutText(),
        ({ code }) => code,
      );
      await said(box, untilFile(up));
      expect((await box.suspend()).state).toBe("paused");
      const pausedAt = performance.now();
      await new Promise((done) => setTimeout(done, deadlineSeconds * 1000 + 200));
      const pausedMs = performance.now() - pausedAt;
      await box.resume();
      await box.writeTextFile(go, "");
      const outcome = await result;
      const awakeSeconds = (performance.now() - began - pausedMs) / 1000;
      if (outcome !== "TIMEOUT" || awakeSeconds < deadlineSeconds - 1)
        return expect(outcome).toBe("done\n");
    }
  },
);

describe.concurrent.each(CLOUDS)("on %s", (name) => {
  it("a key is checked against its input when the reply to a repeat is lost", async () => {
    await using rig = await cloud(name);
    const box = await rig.client.sandboxes.create();
    rig.sim.inject({ kind: "drop-after", action: "exec", times: 1 });
    await box.exec(["echo", "a"], { idempotencyKey: "k" });
    rig.sim.inject({ kind: "drop-after", action: "exec", times: 1 });
    expect((await failure(box.exec(["echo", "b"], { idempotencyKey: "k" }))).code).toBe("CONFLICT");
    expect(rig.sent("exec").filter(({ fault }) => fault === "drop-after")).toHaveLength(2);
  });

  it("a command's result comes over a new connection when the open ones go silent", async () => {
    await using rig = await cloud(name);
    using relay = await startRelay(rig.sim.url);
    const direct = await rig.client.sandboxes.create();
    // Far less than the command's deadline, for which a silent request used to be held.
    const signal = AbortSignal.timeout(100_000);
    await using client = await Beachside.connect(rig.sim.adapter({ endpoint: relay.url }), {
      requestSeconds: 2,
      reconcileSeconds: 90,
    });
    const box = await client.sandboxes.get(direct.id);
    for (const _ of [1, 2, 3]) await box.exec(["true"]);
    const ending = box.exec(sh(`echo x >>runs; ${untilFile("go")}; cat runs`), { signal });
    await said(direct, untilFile("runs"));
    relay.silence();
    await direct.writeTextFile("go", "");
    expect((await ending).stdoutText()).toBe("x\n");
  });
});

it.concurrent("on a full disk commands give their results, and calls that free it work", async () => {
  const disk = tempRoot();
  const [program, ...args] = unshared("--mount", [`mount -t tmpfs -o size=4m small '${disk}'`]);
  const script = fileURLToPath(new URL("full-disk.ts", import.meta.url));
  const node = [process.execPath, "--import", "tsx", script, disk];
  const { stdout } = await promisify(execFile)(program!, [...args, ...node]);
  const expected = {
    filled: "done\n",
    isFull: true,
    heard: "live\n",
    process: "logged\n",
    keyed: ["x\n", "x\n"],
    files: ["small", 1_500_000, 5, true],
    freed: "room\n",
  };
  expect(JSON.parse(stdout)).toEqual(Object.fromEntries(PROVIDERS.map((name) => [name, expected])));
});
