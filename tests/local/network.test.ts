import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect as dial } from "node:net";
import { text } from "node:stream/consumers";
import type { CreateInput, SandboxHandle } from "beachside";
import type { LocalOptions } from "beachside/local";
import { describe, expect, it } from "vitest";
import { localSetup, tempRoot } from "../support/local.js";
import { connect, runClient, sh, unshared } from "./helpers.js";

describe("a sandbox's network", () => {
  const PUBLIC = "203.0.113.7";
  const PRIVATE = ["10.1.2.3", "172.31.0.1", "192.168.1.1", "169.254.7.7", "100.64.0.1"];
  const HOST = "198.51.100.1";
  /** The second is how slirp4netns would show the host's. */
  const LOOPBACK = ["127.0.0.1", "10.0.2.2"];

  const NAMES = {
    "exact.test": "203.0.113.1",
    "below.exact.test": "203.0.113.2",
    "wild.test": "203.0.113.3",
    "a.b.wild.test": "203.0.113.4",
    "rebound.wild.test": "192.168.1.1",
    "other.test": "203.0.113.5",
  };
  const PUBLIC_NAMES = Object.keys(NAMES).filter((name) => name !== "rebound.wild.test");

  /** Runs a client in a network with no way out, where its own server answers at every address. */
  function knock(network: LocalOptions["network"], create?: CreateInput) {
    const lifecycle = { suspension: { preserve: "filesystem" as const } };
    const config = { root: tempRoot(), network, lifecycle };
    localSetup(config);
    const behind = unshared(
      ["--net", "--mount"],
      [
        "ip link set lo up",
        `ip address add ${HOST}/32 dev lo`,
        ...["203.0.113.0/24", ...PRIVATE].map((range) => `ip route add local ${range} dev lo`),
        `echo nameserver 127.0.0.1 >'${config.root}/resolv.conf'`,
        `mount --bind '${config.root}/resolv.conf' /etc/resolv.conf`,
      ],
    );
    const hosts = [PUBLIC, ...PRIVATE, HOST, ...LOOPBACK, ...Object.keys(NAMES)];
    return runClient("knock", { config, create, hosts, names: NAMES }, { behind });
  }

  it.for([
    [undefined, []],
    ["internet", [PUBLIC, ...PUBLIC_NAMES]],
    ["unrestricted", [PUBLIC, ...PRIVATE, HOST, ...Object.keys(NAMES)]],
  ] as const)("set to %s reaches only what that stands for", async ([network, reached]) => {
    expect((await knock(network)).reached).toEqual(reached);
  });

  it("reaches the names and ranges that it allows, and passes on no other name", async () => {
    const allow = ["exact.test", "*.wild.test", "b.wild.test", "10.0.0.0/8"];
    expect(await knock("unrestricted", { network: { allow } })).toEqual({
      reached: ["10.1.2.3", "exact.test", "a.b.wild.test"],
      asked: ["exact.test", "a.b.wild.test", "rebound.wild.test"],
    });
  });

  it("reaches the internet and one private range, if it allows those", async () => {
    const { reached } = await knock(undefined, {
      network: { allow: ["internet", "172.31.0.9/16"] },
    });
    expect(reached).toEqual([PUBLIC, "172.31.0.1", ...PUBLIC_NAMES]);
  });
});

describe("a preview", () => {
  /** Answers only once the client has closed its half. */
  const SHOUTER = `
import socket
server = socket.create_server(("127.0.0.1", 8000))
while True:
    with server.accept()[0] as client:
        try: client.sendall(client.makefile("rb").read().upper())
        except OSError: pass`;

  async function previewedPort(box: SandboxHandle) {
    await box.exec(sh(`python3 -c '${SHOUTER}' >/dev/null 2>&1 &`));
    await box.waitForPort(8000);
    return Number(new URL((await box.preview(8000)).url).port);
  }

  it("answers a client that closes its half after the request", async () => {
    const port = await previewedPort(await (await connect()).sandboxes.create());
    expect(await text(dial({ host: "127.0.0.1", port }).end("request"))).toBe("REQUEST");
  });

  it.runIf(process.getuid?.() === 0)("is closed to other users of the computer", async () => {
    const port = await previewedPort(await (await connect()).sandboxes.create());
    const ask = async (uid: number) => {
      const script = `
        $socket = IO::Socket::INET->new("127.0.0.1:${port}") or die;
        $SIG{PIPE} = "IGNORE"; print $socket "request"; $socket->shutdown(1); print <$socket>`;
      const child = spawn("/usr/bin/perl", ["-MIO::Socket::INET", "-e", script], { uid, cwd: "/" });
      const [reply, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
      return { reply, code };
    };
    expect([await ask(0), await ask(65_534)]).toEqual([
      { reply: "REQUEST", code: 0 },
      { reply: "", code: 0 },
    ]);
  });
});
