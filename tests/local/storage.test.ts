import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { Image } from "beachside";
import { expect, it } from "vitest";
import { tempRoot } from "../support/local.js";
import { connect, eventually, ISOLATIONS, output, sh, sleepers, startDaemon } from "./helpers.js";

const SERVE = sh("python3 -m http.server --bind 127.0.0.1 8000 >/dev/null 2>&1 &");

it("serves through a preview, and restores a snapshot twice as independent copies", async () => {
  const client = await connect();
  const source = await client.sandboxes.create();
  await source.writeTextFile("page", "captured");
  await source.exec(SERVE);
  const { snapshot } = await source.snapshot();
  const [one, two] = await Promise.all([snapshot.restore({}), snapshot.restore({})]);
  await Promise.all([one.exec(SERVE), two.exec(SERVE)]);
  await source.writeTextFile("page", "source", { overwrite: true });
  await one.exec(sh("printf ' and changed' >>page"));

  const urls = await Promise.all(
    [source, one, two].map(async (box) => {
      await box.waitForPort(8000);
      return `${(await box.preview(8000)).url}/page`;
    }),
  );
  const pages = await Promise.all(urls.map(async (url) => (await fetch(url)).text()));
  expect(pages).toEqual(["source", "captured and changed", "captured"]);

  await one.exec(sh("head -c 20000000 /dev/zero >page"));
  expect((await (await fetch(urls[1]!)).arrayBuffer()).byteLength).toBe(20_000_000);
  await expect(fetch((await two.preview(8001)).url)).rejects.toThrow("fetch failed");
  await client.close();
  await expect(fetch(urls[0]!)).rejects.toThrow("fetch failed");
});

it.for(ISOLATIONS)(
  "with isolation %s a snapshot keeps modes, times and links, but no variables",
  async (isolation) => {
    const root = tempRoot();
    const box = await (
      await connect({ root, isolation })
    ).sandboxes.create({ env: { TOKEN: "sandbox-only" } });
    const daemon = await startDaemon(box);
    await box.exec(
      sh("echo x >tool; chmod 751 tool; touch -d @86400 tool; ln tool twin; ln -s tool link"),
    );
    const { snapshot, source } = await box.snapshot();
    expect(source).toEqual({ state: "running", restarted: false });
    await eventually(() => sleepers(daemon)).toEqual(["S"]);

    const copy = await snapshot.restore({});
    expect(await output(copy, 'stat -c "%a %Y %h" tool; readlink link; echo "[$TOKEN]"')).toBe(
      "751 86400 2\ntool\n[]\n",
    );
    const holds = (shelf: string) =>
      spawnSync("grep", ["-rq", "sandbox-only", join(root, isolation, shelf)]).status === 0;
    expect([holds("sandboxes"), holds("snapshots")]).toEqual([true, false]);
  },
);

it("shares a volume between running sandboxes, and keeps it from snapshots and deletion", async () => {
  const { sandboxes, volumes } = await connect();
  const volume = await volumes.create({ name: "shared" });
  const writer = await sandboxes.create({ mounts: [volume.at("/home/user/work/data")] });
  const reader = await sandboxes.create({ mounts: [volume.at("/data", { access: "read-only" })] });
  await writer.exec(sh("echo live >work/data/file; touch work/beside"));
  expect(await reader.readTextFile("/data/file")).toBe("live\n");

  const copy = await (await writer.snapshot()).snapshot.restore({});
  expect(await output(copy, "find work | sort")).toBe("work\nwork/beside\nwork/data\n");
  await expect(volume.delete()).rejects.toMatchObject({ code: "CONFLICT", effect: "none" });
  expect(await volume.inspect()).toMatchObject({ name: "shared", state: "ready" });
});

it("refuses what it cannot give before allocating anything", async () => {
  const { sandboxes, volumes } = await connect();
  const volume = await volumes.create();
  const at = (...paths: string[]) => ({ mounts: paths.map((path) => volume.at(path)) });
  const unsupported = [
    { environment: Image.oci("python:3.12") },
    { region: "us" },
    { resources: { vcpus: 100_000 } },
    { requirements: { snapshot: { preserve: "filesystem+memory" as const } } },
  ];
  for (const input of unsupported)
    await expect(sandboxes.create(input)).rejects.toMatchObject({
      code: "UNSUPPORTED",
      effect: "none",
    });
  for (const input of [at("/usr/data"), at("/home"), at("/tmp"), at("/run"), at("/a", "/a/b")])
    await expect(sandboxes.create(input)).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      effect: "none",
    });
  await expect(volumes.create({ sizeBytes: 1024 })).rejects.toMatchObject({ code: "UNSUPPORTED" });
  expect((await sandboxes.list()).items).toEqual([]);
});
