import { createHash } from "node:crypto";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Beachside } from "beachside";
import { docker } from "beachside/docker";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { checkEnforced } from "../../src/adapters/docker/limits.js";
import { findSocket } from "../../src/adapters/docker/socket.js";
import { tempRoot } from "../support/local.js";

describe("finding the engine", () => {
  let home: string;
  /** Sees nothing of this computer's own engines. */
  const find = (named?: string, ...present: string[]) =>
    findSocket(named, (path) => present.map((name) => join(home, name)).includes(path));

  function write(path: string, contents: string) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), contents);
  }
  function addContext(name: string) {
    const hash = createHash("sha256").update(name).digest("hex");
    const Endpoints = { docker: { Host: `unix://${home}/${name}.sock` } };
    write(`.docker/contexts/meta/${hash}/meta.json`, JSON.stringify({ Endpoints }));
  }

  beforeEach(() => {
    home = tempRoot();
    vi.stubEnv("HOME", home).stubEnv("XDG_RUNTIME_DIR", join(home, "run"));
    for (const name of ["DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG"]) vi.stubEnv(name, "");
  });
  afterEach(() => void vi.unstubAllEnvs());

  it("goes by the setting, DOCKER_HOST, DOCKER_CONTEXT, the current context, then usual places", () => {
    const usual = [".colima/default/docker.sock", "run/podman/podman.sock"];
    const found = [find(undefined, usual[1]!), find(undefined, ...usual)];
    for (const name of ["current", "chosen"]) addContext(name);
    write(".docker/config.json", '\uFEFF{ "currentContext": "current" }\r\n');
    found.push(find(undefined, ...usual));
    vi.stubEnv("DOCKER_CONTEXT", "chosen");
    found.push(find());
    vi.stubEnv("DOCKER_HOST", `unix://${home}/host.sock`);
    found.push(find(), find(`${home}/named.sock`));
    const names = [...usual.toReversed(), "current.sock", "chosen.sock", "host.sock", "named.sock"];
    expect(found).toEqual(names.map((name) => join(home, name)));
  });

  it("gives one path for a socket and a link to it", () => {
    write("real.sock", "");
    symlinkSync("real.sock", join(home, "link.sock"));
    expect(find(join(home, "link.sock"))).toBe(join(home, "real.sock"));
  });

  it("never passes over an engine that was named", async () => {
    expect(() => find()).toThrow("No container engine was found");
    expect(() => find("ssh://me@host.invalid")).toThrow("only a local socket");
    write(".docker/config.json", "{");
    expect(() => find()).toThrow("config.json cannot be read");
    vi.stubEnv("DOCKER_CONTEXT", "gone");
    expect(() => find(undefined, ".rd/docker.sock")).toThrow('context "gone" does not exist');
    await expect(Beachside.connect(docker({ socket: join(home, "none.sock") }))).rejects.toThrow(
      /none\.sock cannot be reached\. Start it/,
    );
  });

  it("refuses to call a bridge the internet", async () => {
    const setup = docker({ socket: join(home, "none.sock"), network: "internet" as never });
    await expect(Beachside.connect(setup)).rejects.toThrow('"unrestricted"');
  });
});

describe("a limit that is read back", () => {
  const check = (printed: string) => () => checkEnforced({ memoryMiB: 64, vcpus: 0.5 }, printed);

  it("passes when the kernel holds it", () => {
    expect(check("memory 67108864\ncpu 50000 100000\n")).not.toThrow();
  });

  it.for([
    ["memory max\ncpu 50000 100000\n", "enforce resources.memoryMiB."],
    ["memory 9223372036854771712\ncpu 50000 100000\n", "enforce resources.memoryMiB."],
    ["memory 67108864\ncpu max 100000\n", "enforce resources.vcpus."],
    ["memory 67108864\ncpu -1 100000\n", "enforce resources.vcpus."],
  ])("is refused at %j", ([printed, cause]) => {
    expect(check(printed!)).toThrow(cause);
  });
});
