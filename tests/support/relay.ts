import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export type Direction = "request" | "reply";

const PROBER = "127.0.0.2";

/** A network in front of a simulator, whose faults also strike channels. */
export async function startRelay(simulatorUrl: string) {
  const target = new URL(simulatorUrl);
  const sockets = new Set<Socket>();
  const silenced = new WeakSet<Socket>();
  const losses = new Set<{ direction: Direction; onStrike: () => void }>();
  let outages = 0;

  const carry = (from: Socket, to: Socket, direction: Direction) => {
    sockets.add(from.on("error", () => {}));
    from.on("end", () => silenced.has(from) || to.end());
    from.on("close", () => {
      sockets.delete(from);
      if (!silenced.has(from)) to.destroySoon();
    });
    from.on("data", (bytes) => {
      if (silenced.has(from)) return;
      const loss = [...losses].find((one) => one.direction === direction);
      if (!loss) {
        if (!to.write(bytes)) from.pause();
        return;
      }
      losses.delete(loss);
      loss.onStrike();
      for (const each of [from, to]) each.destroy();
    });
    to.on("drain", () => from.resume());
  };
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    if (client.remoteAddress === PROBER) return void client.destroy();
    if (outages > 0) return void client.on("error", () => {}).resetAndDestroy();
    const address = { host: "127.0.0.1", port: Number(target.port) };
    const provider = connect({ ...address, noDelay: true, allowHalfOpen: true });
    carry(client, provider, "request");
    carry(provider, client, "reply");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => sockets.forEach((socket) => socket.destroy());

  return {
    url: simulatorUrl.replace(target.host, `127.0.0.1:${(server.address() as AddressInfo).port}`),
    /** Resets every connection, open or new, until the returned function is called. */
    outage() {
      outages += 1;
      cut();
      return () => void (outages -= 1);
    },
    /** Open connections carry nothing more, not even their end. New ones work. */
    silence: () => sockets.forEach((socket) => silenced.add(socket)),
    /** Drops the next bytes that go this way, and their connection. Returns what calls that off. */
    lose(direction: Direction, onStrike = () => {}) {
      const loss = { direction, onStrike };
      losses.add(loss);
      return () => void losses.delete(loss);
    },
    cut,
    /** Resolves once the relay has accepted every connection that is now waiting. */
    probe: () =>
      new Promise((resolve) => {
        const { port } = server.address() as AddressInfo;
        const socket = connect({ host: "127.0.0.1", port, localAddress: PROBER });
        socket
          .on("error", () => {})
          .on("close", resolve)
          .resume();
      }),
    [Symbol.dispose]() {
      server.close();
      cut();
    },
  };
}

export type Relay = Awaited<ReturnType<typeof startRelay>>;
