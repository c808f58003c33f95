import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect as dial } from "node:net";
import { text } from "node:stream/consumers";
import type { SandboxHandle } from "beachside";
import { describe, expect, it } from "vitest";
import { localSetup, tempRoot } from "../support/local.js";
import { connect, runClient, sh, unshared } from "./helpers.js";

describe("a sandbox's network", () => {
  const PUBLIC = "203.0.113.7";
  const PRIVATE = ["10.1.2.3", "172.31.0.1", "192.168.1.1", "169.254.7.7", "100.64.0.1"];
  const HOST = "198.51.100.1";
  /** The second is how slirp4netns would show the host's. */
  const LOOPBACK = ["127.0.0.1", "10.0.2.2"];

  /** A network with no way out, in which the client's own server answers at every address. */
  const layOut = [
    "ip link set lo up",
    `ip address add ${HOST}/32 dev lo`,
    ...[PUBLIC, ...PRIVATE].map((address) => `ip route add local ${address} dev lo`),
  ];
  const behind = unshared("--net", layOut);

  it.for([
    { network: undefined, reached: [] },
    { network: "internet" as const, reached: [PUBLIC] },
    { network: "unrestricted" as const, reached: [PUBLIC, ...PRIVATE, HOST] },
  ])("set to $network reaches $reached", async ({ network, reached }) => {
    const config = { root: tempRoot(), network };
    localSetup(config);
    const hosts = [PUBLIC, ...PRIVATE, HOST, ...LOOPBACK];
    expect(await runClient("knock", { config, hosts }, { behind })).toEqual(reached);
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
