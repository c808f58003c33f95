import { spawnSync } from "node:child_process";
import {
  closeSync,
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
  chmodSync,
} from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { SandboxHandle } from "beachside";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { localSetup, tempRoot } from "../support/local.js";
import { connect, output, runClient, sandboxDirectory, sh } from "./helpers.js";

/** A host directory whose modes would let anyone in. */
function hostSecret() {
  const directory = tempRoot();
  const file = join(directory, "secret");
  writeFileSync(file, "host only");
  chmodSync(directory, 0o777);
  chmodSync(file, 0o666);
  return { directory, file };
}

async function reaches(box: SandboxHandle, host: string, port: number) {
  const argv = ["bash", "-c", `: <>/dev/tcp/${host}/${port}`];
  return (await box.exec(argv, { check: false })).exitCode === 0;
}

describe("a bubblewrap sandbox", () => {
  it("sees none of the host's home, files, variables or processes", async () => {
    vi.stubEnv("HOST_ONLY_TOKEN", "host-only-value");
    onTestFinished(() => void vi.unstubAllEnvs());
    const root = tempRoot();
    const box = await (await connect({ root })).sandboxes.create();

    const paths = [
      hostSecret().file,
      root,
      import.meta.filename,
      "/etc/shadow",
      "/etc/environment",
    ];
    for (const path of paths) expect(await box.fileExists(path), path).toBe(false);
    await box.exec(["mkdir", "own"]);
    const inHostHome = await output(box, `ls '${homedir()}' 2>/dev/null; true`);
    expect(inHostHome).toBe(homedir() === "/home/user" ? "own\n" : "");

    const visible = await output(box, "env; cat /proc/*/environ /proc/*/cmdline 2>/dev/null; true");
    expect(visible).toContain("HOME=/home/user\n");
    expect(visible).not.toMatch(/host-only-value|vitest/i);
  });

  it("has no privileges, and can write only to its home and /tmp", async () => {
    const root = tempRoot();
    const box = await (await connect({ root })).sandboxes.create();
    const writable =
      "for d in / /usr /etc /home /run/beachside ~ /tmp; do touch $d/probe 2>/dev/null && echo $d; done";
    expect(await output(box, writable)).toBe("/home/user\n/tmp\n");
    expect(await output(box, "whoami; grep CapEff /proc/self/status")).toMatch(
      /^user\nCapEff:\s0+\n$/,
    );
    expect(statSync(join(sandboxDirectory(root, box.id), "disk/home/probe")).uid).not.toBe(0);
    expect(statSync(join(root, "bubblewrap")).mode & 0o777).toBe(0o700);
  });

  it("inherits no file that its client was started with", async () => {
    const descriptor = openSync(hostSecret().file, "r");
    onTestFinished(() => closeSync(descriptor));
    const config = { root: tempRoot() };
    localSetup(config);
    const { said } = await runClient(
      "leave",
      { config, script: "ls -l /proc/self/fd/" },
      { descriptor },
    );
    expect(said).toContain(" 1 -> ");
    expect(said).not.toContain("secret");
  });

  it("keeps its files and ports from other sandboxes", async () => {
    const { sandboxes } = await connect();
    const [one, two] = await Promise.all([sandboxes.create(), sandboxes.create()]);
    await one.exec(sh("touch /tmp/mine ~/mine; python3 -m http.server 8000 >/dev/null 2>&1 &"));
    await one.waitForPort(8000);
    expect([await reaches(one, "127.0.0.1", 8000), await reaches(two, "127.0.0.1", 8000)]).toEqual([
      true,
      false,
    ]);
    expect([await two.fileExists("/tmp/mine"), await two.fileExists("mine")]).toEqual([
      false,
      false,
    ]);
  });
});

describe("a link that a guest aims at the host", () => {
  it("leads no file call there", async () => {
    const { directory, file } = hostSecret();
    const box = await (await connect()).sandboxes.create();
    await box.exec(
      sh(
        `ln -s ${file} file; ln -s ${directory} directory; ln -s ../../../../../../../..${file} up`,
      ),
    );

    for (const path of ["file", "directory/secret", "up"]) {
      await expect(box.readFile(path)).rejects.toMatchObject({ reason: "ENOENT" });
      await box.writeTextFile(path, "from the guest", { overwrite: true }).catch(() => {});
    }
    await expect(box.listFiles("directory")).rejects.toMatchObject({ reason: "ENOENT" });
    await box.removeFile("directory/secret");
    await box.destroy();
    expect([readdirSync(directory), readFileSync(file, "utf8")]).toEqual([["secret"], "host only"]);
  });

  it("stays a link in a snapshot, and its target outlives the deletion", async () => {
    const { directory, file } = hostSecret();
    const box = await (await connect()).sandboxes.create();
    await box.exec(["ln", "-s", directory, "link"]);
    const { snapshot } = await box.snapshot();
    const copy = await snapshot.restore({});
    expect(await output(copy, "readlink link; ls link/ 2>/dev/null; true")).toBe(`${directory}\n`);
    await snapshot.delete();
    expect(existsSync(file)).toBe(true);
  });

  it("is refused as a volume's subpath, with nothing left behind", async () => {
    const { directory } = hostSecret();
    const { sandboxes, volumes } = await connect();
    const volume = await volumes.create();
    const box = await sandboxes.create({ mounts: [volume.at("/mnt/data")] });
    await box.exec(["ln", "-s", directory, "/mnt/data/link"]);

    for (const subpath of ["link", "link/below"]) {
      await expect(
        sandboxes.create({ mounts: [volume.at("/mnt/data", { subpath })] }),
      ).rejects.toMatchObject({
        effect: "none",
        message: expect.stringContaining("is a link or a file"),
      });
    }
    expect(readdirSync(directory)).toEqual(["secret"]);
    expect((await sandboxes.list()).items.map(({ id }) => id)).toEqual([box.id]);
  });

  it("is refused as a mount point", async () => {
    const { directory } = hostSecret();
    const { sandboxes, volumes } = await connect();
    const box = await sandboxes.create();
    await box.exec(["ln", "-s", directory, "link"]);
    const { snapshot } = await box.snapshot();
    const mounts = [(await volumes.create()).at("/home/user/link/data")];
    await expect(snapshot.restore({ mounts })).rejects.toThrow("is a link or a file");
    expect(readdirSync(directory)).toEqual(["secret"]);
  });
});

it("runs programs that need their files in /etc, and shows none that may be private", async () => {
  const box = await (await connect()).sandboxes.create();
  const worksOnHost = (line: string) =>
    spawnSync("sh", ["-c", line], { env: { PATH: "/usr/bin:/bin" } }).status === 0;
  for (const line of ["chromium --version", ...["mvn --version", "man -w ls"].filter(worksOnHost)])
    expect(await output(box, line), line).toMatch(/Chromium \d|Apache Maven \d|\/ls\.1/);
  const hidden = "maven/settings.xml chromium/policies ssl/private ssh apt machine-id hostname";
  expect(await output(box, `cd /etc; ls -d passwd ${hidden} 2>/dev/null; true`)).toBe("passwd\n");
});
