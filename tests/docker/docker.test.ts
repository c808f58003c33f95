// One file, so that all its tests share one engine.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  Beachside,
  type BeachsideClient,
  Image,
  type SandboxHandle,
  type SnapshotHandle,
} from "beachside";
import { adapterSuite, modelSuite } from "beachside/adapter/testing";
import { docker, type DockerOptions, type PullProgress } from "beachside/docker";
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { user } from "../cli/support.js";
import { withoutChannels } from "../support/channels.js";
import { tempRoot } from "../support/local.js";
import { CAN_START_ENGINE, startEngine, type TestEngine } from "./engine.js";
import { IMAGES, REGISTRY } from "./registry.js";
import { type Fate, startRelay } from "./relay.js";

const DAY_MS = 86_400_000;
const SLOW = { timeout: 240_000 };

let engine: TestEngine;

const setup = (options?: DockerOptions) =>
  docker({ socket: engine.socket, image: IMAGES.python, ...options });

async function connect(options?: DockerOptions) {
  const client = await Beachside.connect(setup(options));
  onTestFinished(() => client.close());
  return client;
}

const output = async (box: SandboxHandle, script: string) =>
  (await box.exec(["sh", "-c", script])).stdoutText();

const eventually = <T>(read: () => Promise<T>) =>
  expect.poll(read, { timeout: 90_000, interval: 500 });

/** What the engine itself holds, a line each. */
const held = async (...args: string[]) =>
  (await engine.podman(...args)).stdout.split("\n").filter(Boolean);
const statuses = () => held("ps", "--all", "--format", "{{.State}}");
const volumeNames = () => held("volume", "ls", "--quiet");

describe.runIf(CAN_START_ENGINE)("on Podman", () => {
  beforeAll(async () => void (engine = await startEngine()));
  afterAll(() => engine.stop());

  describe("a first create", () => {
    it("pulls its image, and says so", async () => {
      const steps: PullProgress[] = [];
      const client = await connect({ onPull: (step) => steps.push(step) });
      await using box = await client.sandboxes.create();
      expect(await output(box, "python3 -c 'print(6 * 7)'")).toBe("42\n");
      expect(steps).toContainEqual(expect.objectContaining({ image: IMAGES.python }));
    });

    it.for([
      [{ environment: Image.oci(`${REGISTRY}/python:absent`) }, "NOT_FOUND", "could not be pulled"],
      [{ environment: Image.oci(IMAGES.empty) }, "UNSUPPORTED", "has no /bin/sh"],
      // This engine has no cgroups, and takes the limits all the same.
      [{ resources: { memoryMiB: 64, vcpus: 1 } }, "UNSUPPORTED", "does not enforce resources"],
      [{ resources: { vcpus: 100_000 } }, "UNSUPPORTED", "Ask for no more"],
    ] as const)("with %j is refused, and leaves nothing", async ([input, code, cause]) => {
      await expect((await connect()).sandboxes.create(input)).rejects.toMatchObject({
        code,
        effect: "none",
        message: expect.stringContaining(cause),
      });
      expect([await statuses(), await volumeNames()]).toEqual([[], []]);
    });
  });

  describe("a default sandbox", () => {
    it("has limits, few privileges and no network, and no command can end it", async () => {
      const relay = await startRelay(engine);
      await using box = await (await connect({ socket: relay.socket })).sandboxes.create();
      const seen = await output(
        box,
        'grep -E "CapBnd|NoNewPrivs" /proc/self/status; ls /sys/class/net',
      );
      expect(seen).toBe("CapBnd:\t00000000000000eb\nNoNewPrivs:\t1\nlo\n");
      expect(relay.sent).toMatch(/"Memory":([1-9]\d+),"MemorySwap":\1,"PidsLimit":4096/);
      await output(box, "for signal in TERM INT KILL; do kill -s $signal 1; done");
      expect(await output(box, "echo up")).toBe("up\n");
    });

    it("keeps its env through a stop, and out of the engine's records and snapshots", async () => {
      const client = await connect();
      await using box = await client.sandboxes.create({ env: { TOKEN: "sandbox-only" } });
      await box.suspend();
      const { snapshot } = await box.snapshot();
      const again = await (await connect()).sandboxes.get(box.reference);
      await again.resume();
      expect(await output(again, 'echo "$TOKEN"; ls -A')).toBe("sandbox-only\n");
      expect((await engine.podman("inspect", box.id)).stdout).not.toContain("sandbox-only");

      const copy = await snapshot.restore({});
      const search = 'echo "[$TOKEN]"; grep -rls "sandbox-onl[y]" /var /tmp /root /etc; true';
      expect(await output(copy, search)).toBe("[]\n");

      // The image goes with the last sandbox that needs it.
      const images = () => held("images", "--quiet", "--filter=label=beachside.kind=snapshot");
      await snapshot.delete();
      expect([(await client.snapshots.list()).items, (await images()).length]).toEqual([[], 1]);
      await copy.destroy();
      expect(await images()).toEqual([]);
    });

    it("works in an image with no Python whose user is not root", async () => {
      const { sandboxes, volumes } = await connect({ image: IMAGES.shell });
      const volume = await volumes.create();
      const box = await sandboxes.create({ env: { A: "set" }, mounts: [volume.at("/mnt/data")] });
      const bytes = Buffer.alloc(300_000, Buffer.from([0, 255, 10]));
      await box.writeFile("/mnt/data/file", bytes);
      expect(bytes.equals(await box.readFile("/mnt/data/file"))).toBe(true);
      expect(await output(box, 'id -un; pwd; echo "$A"')).toBe("app\n/home/app\nset\n");
      await expect(volume.delete()).rejects.toMatchObject({ code: "CONFLICT", effect: "none" });
      await expect(sandboxes.create({ mounts: [volume.at("/a,type=bind")] })).rejects.toMatchObject(
        {
          code: "INVALID_ARGUMENT",
        },
      );
      await box.destroy();
      await volume.delete();
      expect(await volumeNames()).toEqual([]);
    });

    it("is not confused with a container that someone else made, even from its labels", async () => {
      const { sandboxes } = await connect();
      await using box = await sandboxes.create();
      const [spec] = await held(
        "inspect",
        "-f",
        '{{index .Config.Labels "beachside.spec"}}',
        box.id,
      );
      const labels = ["--label", "beachside.kind=sandbox", "--label", `beachside.spec=${spec}`];
      const [other] = await held("create", "--network=none", ...labels, IMAGES.python);
      onTestFinished(() => engine.podman("rm", other!).then(() => {}));
      expect((await sandboxes.list()).items.map(({ id }) => id)).toEqual([box.id]);
      await expect(sandboxes.get(other!.slice(0, 12))).rejects.toMatchObject({ code: "NOT_FOUND" });
    });
  });

  it("builds a Dockerfile with its log, copies only the context, and says why one fails", async () => {
    const { images, sandboxes } = await connect();
    const directory = tempRoot();
    let log = "";
    const build = (line: string) => {
      writeFileSync(join(directory, "Dockerfile"), `FROM ${IMAGES.python}\n${line}\n`);
      const source = Image.dockerfile(directory);
      return images.build({ source }, { onOutput: ({ text }) => (log += text) });
    };
    await expect(build("COPY absent /app")).rejects.toThrow("absent");
    writeFileSync(join(directory, "café"), "copied");
    const { prepared, reference } = await build("COPY . /app");
    expect(log).toContain("COPY . /app");

    await using box = await sandboxes.create({ environment: Image.prepared(prepared) });
    await images.delete(reference);
    expect(await output(box, "cd /app; LC_ALL=C ls -A; cat café")).toBe("Dockerfile\ncafé\ncopied");
    expect((await images.list()).items).toEqual([]);
  });

  it("refuses a snapshot that would lack the files under an image's VOLUME", SLOW, async () => {
    const { images, sandboxes, snapshots, volumes } = await connect();
    const directory = tempRoot();
    writeFileSync(join(directory, "Dockerfile"), `FROM ${IMAGES.python}\nVOLUME /data/\n`);
    const { prepared, reference } = await images.build({ source: Image.dockerfile(directory) });
    const environment = Image.prepared(prepared);
    const refusal = {
      code: "UNSUPPORTED",
      effect: "none",
      message: expect.stringMatching("/data"),
    };
    const box = await sandboxes.create({ environment });
    await expect(box.snapshot()).rejects.toMatchObject(refusal);
    await expect(box.fork()).rejects.toMatchObject(refusal);
    await box.destroy();
    const requirements = { snapshot: {} };
    await expect(sandboxes.create({ environment, requirements })).rejects.toMatchObject(refusal);
    expect([(await snapshots.list()).items, await statuses()]).toEqual([[], []]);

    // A mount is left out by the caller's own choice, and does not hold its copies up either.
    const volume = await volumes.create();
    const mounts = [volume.at("/data"), volume.at("/mnt/more")];
    const mounted = await sandboxes.create({ environment, mounts });
    const [copy] = await mounted.fork({ mounts: mounts.slice(0, 1) });
    await (await copy!.snapshot()).snapshot.delete();
    await Promise.all([mounted.destroy(), copy!.destroy()]);
    await Promise.all([volume.delete(), images.delete(reference)]);
  });

  describe("with no client alive", () => {
    const DEADLINE = "/var/lib/beachside/deadline";
    const lastUsed = (id: string, when: string) =>
      engine.podman("exec", id, "touch", "-d", when, DEADLINE);

    async function left() {
      await using client = await Beachside.connect(setup());
      const box = await client.sandboxes.create();
      await box.writeTextFile("note", "kept");
      return box.reference;
    }

    function later(days: number) {
      const { now } = Date;
      const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + days * DAY_MS);
      onTestFinished(() => clock.mockRestore());
      return clock;
    }

    it("an unused sandbox stops, has its files a week later, and goes after 30 days", async () => {
      const reference = await left();
      await eventually(async () => {
        // Fails once it has stopped.
        await lastUsed(reference.id, "7 days ago").catch(() => {});
        return statuses();
      }).toEqual([expect.stringMatching(/^Exited/i)]);

      const box = await (await connect()).sandboxes.get(reference);
      expect(box.state).toBe("archived");
      await box.resume();
      expect(await box.readTextFile("note")).toBe("kept");
      await box.suspend();

      later(31);
      await connect();
      await eventually(async () => [...(await statuses()), ...(await volumeNames())]).toEqual([]);
    });

    it("a running sandbox is not removed by its first deadline when it has lost the file", async () => {
      const { sandboxes } = await connect();
      await using box = await sandboxes.create();
      // A file that is only deleted is back within two seconds.
      await engine.podman("exec", box.id, "ln", "-sf", "/missing/deadline", DEADLINE);
      const clock = later(31);
      expect((await box.inspect()).state).toBe("running");
      clock.mockRestore();
    });

    it("a command restarts the lease, and a named deadline stops the sandbox", async () => {
      const reference = await left();
      await lastUsed(reference.id, "8 minutes ago");
      const client = await connect();
      const box = await client.sandboxes.get(reference);
      const idle = `echo $(($(date +%s) - $(date -r ${DEADLINE} +%s)))`;
      await eventually(async () => Number(await output(box, idle))).toBeLessThan(4 * 60);

      // It may end before the reply comes.
      await box.renew({ forSeconds: 1 }).catch(() => {});
      await client.close();
      await eventually(async () => (await statuses()).join()).toMatch(/^(Exited.*)?$/i);
      const { sandboxes } = await connect();
      await eventually(() => sandboxes.get(reference).catch(({ code }) => code)).toBe("NOT_FOUND");
      await eventually(statuses).toEqual([]);
    });
  });

  describe.for(["drop-before", "drop-after"] as const)(
    "with a %s at each request",
    SLOW,
    (fault) => {
      /** Runs `work` until a run makes fewer requests than the one that is to be struck. */
      async function strikeEach(
        work: (
          client: BeachsideClient,
          struck: <T>(call: () => Promise<T>) => Promise<T>,
        ) => Promise<void>,
        spared?: RegExp,
      ) {
        const relay = await startRelay(engine);
        const client = await connect({ socket: relay.socket });
        const isTarget = (request: string) =>
          // Lists belong to the sweep that follows a connect.
          !request.includes("/json?") &&
          // A read is lost alike before and after.
          !(fault === "drop-after" && request.startsWith("GET")) &&
          !spared?.test(request);
        let place = 0;
        for (let hasStruck = true; hasStruck; place += 1) {
          let seen = 0;
          await work(client, (call) => {
            relay.decide = (request) => (isTarget(request) && seen++ === place ? fault : undefined);
            return call().finally(() => (relay.decide = () => undefined));
          });
          hasStruck = seen > place;
        }
        expect(place).toBeGreaterThan(1);
      }

      it("a create makes one sandbox, with its env", async () => {
        await strikeEach(async ({ sandboxes }, struck) => {
          await using box = await struck(() => sandboxes.create({ env: { A: "set" } }));
          expect([await output(box, "echo $A"), (await statuses()).length]).toEqual(["set\n", 1]);
        });
      });

      it("a command runs once", async () => {
        let box: SandboxHandle | undefined;
        let runs = "";
        await strikeEach(async ({ sandboxes }, struck) => {
          box ??= await sandboxes.create({ lifecycle: { lifetimeSeconds: 3600 } });
          // A stop closes the channel, so the command has to make requests.
          await box.suspend();
          await box.resume();
          expect(await struck(() => output(box!, "printf x >>runs; cat runs"))).toBe((runs += "x"));
        });
        await box?.destroy();
      });

      it("a renewal takes effect", async () => {
        let box: SandboxHandle | undefined;
        let days = 0;
        await strikeEach(async ({ sandboxes }, struck) => {
          box ??= await sandboxes.create();
          const { expiresAt } = await struck(() =>
            box!.renew({ forSeconds: (days += 1) * 86_400 }),
          );
          expect(Math.round((Date.parse(expiresAt!) - Date.now()) / DAY_MS)).toBe(days);
        });
        await box?.destroy();
      });

      it("a destroy and a volume's life leave nothing", async () => {
        await strikeEach(async ({ sandboxes }, struck) => {
          const box = await sandboxes.create();
          await struck(() => box.destroy());
        });
        await strikeEach(({ volumes }, struck) =>
          struck(async () => (await volumes.create()).delete()),
        );
        expect([await statuses(), await volumeNames()]).toEqual([[], []]);
      });

      it("a suspension and a resumption take effect", async () => {
        // The loss of these has its own test, below.
        const neverResent = fault === "drop-before" ? /containers\/\w+\/(stop|start)/ : undefined;
        let box: SandboxHandle | undefined;
        await strikeEach(async ({ sandboxes }, struck) => {
          box ??= await sandboxes.create({ lifecycle: { lifetimeSeconds: 3600 } });
          await struck(async () => {
            await box!.suspend();
            expect(await statuses()).toEqual([expect.stringMatching(/^Exited/i)]);
            await box!.resume();
          });
          expect(await statuses()).toEqual([expect.stringMatching(/^(Up|running)/i)]);
        }, neverResent);
        await box?.destroy();
      });

      it("a file is written", async () => {
        let box: SandboxHandle | undefined;
        let runs = "";
        await strikeEach(async ({ sandboxes }, struck) => {
          box ??= await sandboxes.create({ lifecycle: { lifetimeSeconds: 3600 } });
          await box.suspend();
          await box.resume();
          await struck(() => box!.writeTextFile("written", (runs += "x"), { overwrite: true }));
          expect(await box.readTextFile("written")).toBe(runs);
        });
        await box?.destroy();
      });

      it("a process starts once", async () => {
        let box: SandboxHandle | undefined;
        let runs = "";
        await strikeEach(async ({ sandboxes }, struck) => {
          box ??= await sandboxes.create({ lifecycle: { lifetimeSeconds: 3600 } });
          await box.suspend();
          await box.resume();
          const started = await struck(() =>
            box!.processes.start({ command: { kind: "shell", script: "printf x >>runs" } }),
          );
          await started.wait();
          expect(await box.readTextFile("runs")).toBe((runs += "x"));
        });
        await box?.destroy();
      });

      it("a snapshot is taken once, and deleted", async () => {
        // The engine would carry out a second commit, so this loss has its own test, below.
        const neverResent = fault === "drop-before" ? /\/commit/ : undefined;
        let box: SandboxHandle | undefined;
        const images = () => held("images", "--quiet", "--filter=label=beachside.kind=snapshot");
        await strikeEach(async ({ sandboxes }, struck) => {
          box ??= await sandboxes.create({ lifecycle: { lifetimeSeconds: 3600 } });
          // This engine refuses to pause, and a lost refusal would leave no trace either.
          if (box.state === "running") await box.suspend();
          await struck(async () => {
            const { snapshot } = await box!.snapshot();
            expect(await images()).toHaveLength(1);
            await snapshot.delete();
          });
          expect(await held("images", "--quiet", "localhost/beachside-snapshot")).toEqual([]);
          // A retired image whose release was lost is left for the next client.
          await engine.podman("rmi", "--ignore", "absent", ...(await images()));
        }, neverResent);
        await box?.destroy();
      });

      it("a restore makes one sandbox, with the snapshot's files", async () => {
        let snapshot: SnapshotHandle | undefined;
        await strikeEach(async ({ sandboxes }, struck) => {
          if (!snapshot) {
            await using source = await sandboxes.create();
            await source.writeTextFile("note", "kept");
            ({ snapshot } = await source.snapshot());
          }
          await using box = await struck(() => snapshot!.restore({}));
          expect([await output(box, "cat note"), (await statuses()).length]).toEqual(["kept", 1]);
        });
        await snapshot?.delete();
      });
    },
  );

  it("does not resend a lost stop or start, which could undo a later call", async () => {
    const relay = await startRelay(engine);
    await using client = await Beachside.connect(setup({ socket: relay.socket }), {
      reconcileSeconds: 0,
    });
    await using box = await client.sandboxes.create();
    for (const call of ["suspend", "resume"] as const) {
      relay.decide = (request) =>
        /containers\/\w+\/(stop|start)/.test(request) ? "drop-before" : undefined;
      await expect(box[call]()).rejects.toMatchObject({ code: "OUTCOME_UNKNOWN" });
      relay.decide = () => undefined;
      await box[call]();
    }
    expect(await output(box, "echo up")).toBe("up\n");
  });

  it("finds a snapshot whose reply was lost, and does not repeat a commit that left no trace", async () => {
    const relay = await startRelay(engine);
    await using client = await Beachside.connect(setup({ socket: relay.socket }), {
      reconcileSeconds: 0,
    });
    await using box = await client.sandboxes.create();
    await box.suspend();
    const lose = async (fate: Fate) => {
      relay.decide = (request) => (request.includes("/commit") ? fate : undefined);
      const error = await box.snapshot().catch((thrown) => thrown);
      expect(error).toMatchObject({ code: "OUTCOME_UNKNOWN" });
      return (await client.recover(error.reference)).observe();
    };
    const found = (await lose("drop-after")) as { snapshot: SnapshotHandle };
    expect(await lose("drop-before")).toBeNull();
    expect((await client.snapshots.list()).items).toMatchObject([{ id: found.snapshot.id }]);
    await found.snapshot.delete();
  });

  describe("where Docker answers otherwise", () => {
    it("asks for no newer API than it knows", async () => {
      const relay = await startRelay(engine);
      const pong = { status: 200, body: "OK", headers: "Api-Version: 1.99\r\n" };
      relay.decide = (request) => (request === "GET /_ping" ? pong : undefined);
      await (await connect({ socket: relay.socket })).volumes.list();
      expect(relay.sent).toContain("GET /v1.51/volumes");
    });

    it("adds up the layers of a pull, and reads a failure inside a 200", async () => {
      const relay = await startRelay(engine);
      const lines = [
        { id: "a", status: "Downloading", progressDetail: { current: 10, total: 100 } },
        { id: "b", status: "Downloading", progressDetail: { current: 5, total: 50 } },
        { id: "a", status: "Download complete", progressDetail: {} },
        { errorDetail: { message: "unexpected EOF" } },
      ];
      const body = lines.map((line) => `${JSON.stringify(line)}\r\n`).join("");
      relay.decide = (request) =>
        request.includes("/images/create") ? { status: 200, body } : undefined;
      const steps: number[][] = [];
      const { sandboxes } = await connect({
        socket: relay.socket,
        image: `${REGISTRY}/other`,
        onPull: ({ downloadedBytes, totalBytes }) => steps.push([downloadedBytes, totalBytes]),
      });
      await expect(sandboxes.create()).rejects.toThrow("unexpected EOF");
      expect(steps).toEqual([
        [10, 100],
        [15, 150],
        [105, 150],
      ]);
      expect(relay.sent).toContain("%2Fother&tag=latest ");
    });

    it("asks for a bridge only when the network is unrestricted", async () => {
      const relay = await startRelay(engine);
      const refusal = { status: 400, body: '{"message":"no bridge here"}' };
      relay.decide = (request) => (request.includes("/containers/create") ? refusal : undefined);
      const { sandboxes } = await connect({ socket: relay.socket, network: "unrestricted" });
      await expect(sandboxes.create()).rejects.toThrow("no bridge here");
      expect(relay.sent).toContain('"NetworkMode":"bridge"');
    });
  });

  it("serves the command line", async () => {
    const me = user({ DOCKER_HOST: `unix://${engine.socket}` });
    expect(await me.ok("doctor", "-p", "docker")).toMatch(/^docker {2}ok .*engine\.sock/);
    expect(await me.ok("run", "-p", "docker", "--image", IMAGES.python, "echo", "hi")).toBe("hi");
    expect(await statuses()).toEqual([]);
  });

  adapterSuite({ name: "docker", connect: setup, ociImage: IMAGES.python });
  adapterSuite({
    name: "docker, without Python",
    connect: () => setup({ image: IMAGES.shell }),
    guestOnly: true,
    without: ["processes"],
  });
  describe("with no channel", () => {
    beforeAll(withoutChannels);
    afterAll(() => void vi.unstubAllEnvs());
    adapterSuite({ name: "docker, by single requests", connect: setup, guestOnly: true });
  });
  modelSuite({ name: "docker", connect: setup, ociImage: IMAGES.python });
});
