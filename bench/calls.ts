// A Beachside client's process, for the calls that have no counterpart in an SDK. Each job checks
// its result, and gives its time in milliseconds.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import {
  Beachside,
  type BeachsideClient,
  type InterpreterHandle,
  type SandboxHandle,
  type SandboxPool,
  type ShellHandle,
} from "beachside";
import { openHttp } from "beachside/adapter";
import { daytona } from "beachside/daytona";
import { type Account, IMAGE, REGION } from "./contenders/contender.js";
import { serve } from "./remote.js";
import { timed } from "./timed.js";

const FILE = "/tmp/small.bin";
const WRITES = 200;
const COMMANDS = 20;
/** In kB: the pages that the guest's Python processes have to themselves, and those they share once. */
const MEMORY = `for p in /proc/[0-9]*; do
  case $(readlink $p/exe) in *python*) cat $p/smaps_rollup ;; esac
done 2>/dev/null | awk '/^Rss/ { rss = $2 }
  /^Private_Dirty/ { own += $2; if (rss - $2 > shared) shared = rss - $2 }
  END { print own + shared }'`;

const http = await openHttp();
let account: Account;
let client: BeachsideClient;
let box: SandboxHandle;
let shell: ShellHandle;
let python: InterpreterHandle;
let pool: SandboxPool;
let stored = randomBytes(4096);
let press: (key: string) => Promise<string>;

/** Times a call that should print the word it is given. */
function timedEcho(echo: (word: string) => Promise<string>): Promise<number> {
  const word = randomBytes(8).toString("hex");
  return timed(
    () => echo(word),
    (printed) => assert.equal(printed, `${word}\n`),
  );
}

const functions = {
  async open(given: Account): Promise<void> {
    const { url: endpoint, apiKey } = (account = given);
    client = await Beachside.connect(daytona({ apiKey, endpoint, target: REGION, image: IMAGE }));
    box = await client.sandboxes.create();
    await box.writeFile(FILE, stored);
  },

  /** A request that the simulator answers without entering the guest. */
  roundTrip(): Promise<number> {
    const headers = { authorization: `Bearer ${account.apiKey}` };
    const request = {
      what: "A read",
      method: "GET",
      url: `${account.url}/regions`,
      headers,
    } as const;
    const call = { signal: new AbortController().signal, requestSeconds: 30, reconcileSeconds: 0 };
    return timed(
      () => http.send(request, call),
      ({ status }) => assert.equal(status, 200),
    );
  },

  /** The next `read` checks it. */
  write: (): Promise<number> =>
    timed(() => box.writeFile(FILE, (stored = randomBytes(4096)), { overwrite: true }), Boolean),

  read: (): Promise<number> =>
    timed(
      () => box.readFile(FILE),
      (bytes) => assert(stored.equals(bytes)),
    ),

  stat: (): Promise<number> =>
    timed(
      () => box.statFile(FILE),
      ({ size }) => assert.equal(size, stored.length),
    ),

  async openTerminal(): Promise<void> {
    const terminal = await box.terminals.start({ command: ["cat"], columns: 80, rows: 24 });
    const output = terminal.output()[Symbol.asyncIterator]();
    press = async (key) => {
      const [echo] = await Promise.all([output.next(), terminal.write(key)]);
      return echo.done ? "" : Buffer.from(echo.value.bytes).toString();
    };
  },

  key: (): Promise<number> =>
    timed(
      () => press("k"),
      (echo) => assert.equal(echo, "k"),
    ),

  async openSessions(): Promise<void> {
    [shell, python] = await Promise.all([box.shells.open(), box.interpreters.open()]);
  },

  run: (): Promise<number> =>
    timedEcho(async (word) => (await shell.run(`echo ${word}`)).stdoutText()),

  cell: (): Promise<number> =>
    timedEcho(async (word) => (await python.run(`print("${word}")`)).stdout),

  openPool(): Promise<void> {
    pool = client.sandboxes.pool({ size: 1 });
    return pool.ready();
  },

  /** The pool starts a replacement meanwhile, and is full again before the next job. */
  async acquire(): Promise<number> {
    let acquired: SandboxHandle | undefined;
    const ms = await timedEcho(async (word) => {
      acquired = await pool.acquire();
      return (await acquired.exec(`echo ${word}`)).stdoutText();
    });
    await Promise.all([acquired?.destroy(), pool.ready()]);
    return ms;
  },

  async writes(): Promise<number> {
    const lines = Array.from({ length: WRITES }, (_, index) => `${index}\n`);
    const command = ["sh", "-c", "cat >/tmp/lines"];
    const cat = await box.processes.start({ command, stdin: "pipe" });
    const ms = await timed(() => Promise.all(lines.map((line) => cat.write(line))), Boolean);
    await cat.closeStdin();
    await cat.wait();
    assert.equal(await box.readTextFile("/tmp/lines"), lines.join(""));
    return ms;
  },

  /** In MiB. The command that measures it is running too, so `idle` errs high. */
  async guestMemory(): Promise<{ idle: number; each: number }> {
    const measure = async (): Promise<number> =>
      Number((await box.exec(["sh", "-c", MEMORY])).stdoutText()) / 1024;
    await measure();
    const idle = await measure();
    assert(idle > 0);
    const sleep = { command: ["sleep", "60"] };
    await Promise.all(Array.from({ length: COMMANDS }, () => box.processes.start(sleep)));
    return { idle, each: ((await measure()) - idle) / COMMANDS };
  },
};

export type CallFunctions = typeof functions;
serve(functions);
process.on("disconnect", () => void Promise.all([client?.close(), http.close()]));
