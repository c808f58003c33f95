// Times a forwarded port on the local adapter, and a watch on Daytona's simulator.
//
//   npm run bench:workspace [-- forward watch]
import { mkdtempSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Beachside, type SandboxHandle } from "beachside";
import { local } from "beachside/local";
import { startDaytonaSimulator } from "beachside/simulators";
import { figure, HEAD, line, type Row, summary } from "./table.js";
import { timed } from "./timed.js";

const MiB = 1024 * 1024;
const ROUNDS = 3;
const LATENCY_MS = 20;
const FORWARD_MIB = 256;

const root = mkdtempSync(join(tmpdir(), "beachside-bench-"));

/** The first byte of a connection says whether the server sends or reads. */
const SERVER = `
import socket
server = socket.create_server(("127.0.0.1", 7000))
while True:
    with server.accept()[0] as peer:
        if peer.recv(1) == b"d":
            for _ in range(${FORWARD_MIB}): peer.sendall(bytes(1 << 20))
        else:
            while peer.recv(1 << 20): pass`;

async function forward(box: SandboxHandle): Promise<Row[]> {
  await box.processes.start({ command: ["python3", "-c", SERVER] });
  await box.waitForPort(7000);
  await using forwarded = await box.forwardPort(7000);
  const rows: Row[] = [];
  for (const way of ["down", "up"]) {
    const request = Buffer.alloc(way === "up" ? FORWARD_MIB * MiB : 1, way);
    const speeds: number[] = [];
    for (let round = 0; round < ROUNDS; round += 1) {
      let bytes = 0;
      const ms = await timed(async () => {
        const socket = connect(forwarded.port, "127.0.0.1").end(request);
        for await (const chunk of socket) bytes += (chunk as Buffer).length;
      });
      if (way === "down" && bytes !== FORWARD_MIB * MiB) throw new Error("Bytes went missing.");
      speeds.push((FORWARD_MIB * 1000) / ms);
    }
    const [beachside, met] = [summary(speeds, "MiB/s"), Math.min(...speeds) >= 100];
    rows.push({ measure: `A local forward, ${way}`, beachside, target: "≥ 100 MiB/s", met });
  }
  return rows;
}

/** The guest shares this machine's clock, so a file's name can say when it was made. */
async function watch(): Promise<Row[]> {
  await using simulator = await startDaytonaSimulator({ latencyMs: LATENCY_MS });
  await using client = await Beachside.connect(simulator.adapter());
  await using box = await client.sandboxes.create();
  await box.makeDirectory("watched");
  const changes = await box.watchFiles("watched");
  await sleep(500);
  const script = 'for n in $(seq 30); do sleep 0.$((n % 7 + 10)); : >"$(date +%s%3N)"; done';
  const writing = box.exec({ command: { kind: "shell", script }, cwd: "watched" });
  const delays: number[] = [];
  for await (const { type, path } of changes)
    if (type === "created" && delays.push(Date.now() - Number(path)) === 30) break;
  await writing;
  const [slowest, most] = [Math.max(...delays), 100 + LATENCY_MS];
  const beachside = `${summary(delays, "ms")}, slowest ${figure(slowest)}`;
  return [
    { measure: "A file change is seen", beachside, target: `≤ ${most} ms`, met: slowest <= most },
  ];
}

const MEASURES: Record<string, (box: SandboxHandle) => Promise<Row[]>> = { forward, watch };
const chosen = process.argv.slice(2);

try {
  await using client = await Beachside.connect(local({ root: join(root, "sandboxes") }));
  await using box = await client.sandboxes.create();
  console.log(HEAD);
  for (const [name, measure] of Object.entries(MEASURES)) {
    if (chosen.length > 0 && !chosen.includes(name)) continue;
    for (const row of await measure(box)) console.log(line(row));
  }
} finally {
  rmSync(root, { recursive: true, force: true });
}
