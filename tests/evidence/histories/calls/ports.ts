// Guests share this machine's loopback here, so the server behind each port is the step's own.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import type { SandboxHandle } from "beachside";
import type { Move, Turn } from "../turn.js";
import { deadlineSeconds } from "./commands.js";
import { onWorker } from "./sandboxes.js";

/** Its server reads each connection to its end, and then says it all back. */
const onPort = (
  weight: number,
  use: (turn: Turn, box: SandboxHandle, port: number) => Promise<unknown>,
): Move => ({
  weight,
  sends: ["exec"],
  take: onWorker(async (turn, box) => {
    const peers: Socket[] = [];
    await using server = createServer({ allowHalfOpen: true }, (peer) => {
      const heard: Buffer[] = [];
      peers.push(peer.on("error", () => {}));
      peer.on("data", (bytes) => heard.push(bytes)).on("end", () => peer.end(Buffer.concat(heard)));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    await use(turn, box, (server.address() as AddressInfo).port).finally(() => {
      for (const peer of peers) peer.destroy();
    });
  }),
});

export const PORT_MOVES: Record<string, Move> = {
  "wait for port": onPort(1, (turn, box, port) =>
    turn.call(turn.step.call, box.id, (options) =>
      box.waitForPort(port, { ...options, timeoutSeconds: deadlineSeconds }),
    ),
  ),
  "forward port": onPort(1, (turn, box, port) =>
    turn.call(turn.step.call, box.id, async (options) =>
      (await box.forwardPort(port, options)).close(),
    ),
  ),
  "send through a forward": onPort(2, async (turn, box, port) => {
    const { world, step, name } = turn;
    const open = () => box.forwardPort(port);
    await using forward = await turn.call("forward port", box.id, open, { isAside: true });
    if (!forward) return;
    const answer = await turn.call(step.call, box.id, () =>
      text(connect(forward.port, "127.0.0.1").end(name)).catch(() => false as const),
    );
    if (answer !== false) return turn.expect(answer === name, `"${answer}" came back`);
    // A reset is how a forward fails.
    world.counts.add("events", "a forwarded connection was reset");
    const mayFail = !world.history.orderly || step.trouble || world.phaseOf(box.id) !== "running";
    turn.expect(Boolean(mayFail), "its connection was reset on a sound network");
  }),
};
