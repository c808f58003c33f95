// Time passes here by moving a sandbox's last use into the past, so no test races a clock.
import { existsSync, readFileSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import type { AdapterSession, SandboxRecord } from "beachside/adapter";
import { localAdapter, type LocalOptions } from "beachside/local";
import { describe, expect, it } from "vitest";
import { embedded } from "../../src/adapters/local/embedded.generated.js";
import { markOf, runScript } from "../../src/host/index.js";
import { localSetup, tempRoot } from "../support/local.js";
import {
  connect,
  eventually,
  ISOLATIONS,
  leftovers,
  output,
  processStates,
  runClient,
  sandboxDirectory,
  sleepers,
  startDaemon,
  unshared,
} from "./helpers.js";

const MINUTE = 60;
const DAY = 86_400;
const SCRIPT = embedded["lifetime.sh"];
const call = { signal: new AbortController().signal, requestSeconds: 60, reconcileSeconds: 30 };

async function leased(options: LocalOptions = {}) {
  const config = { ...options, root: tempRoot() };
  const client = await connect(config);
  const box = await client.sandboxes.create();
  const directory = sandboxDirectory(config.root, box.id, config.isolation);
  const file = join(directory, "deadline");
  const args = [markOf(directory), directory, `${directory}.trash`];

  const backdate = (seconds: number) => {
    const used = statSync(file).mtimeMs / 1000 - seconds;
    utimesSync(file, used, used);
  };
  /** Wakes the watchdog at each look, as its own sleep would within ten seconds. */
  const byWatchdog = <T>(read: () => T) =>
    eventually(() => runScript(["wake", ...args], SCRIPT).then(read));
  const killWatchdog = async () => {
    const pid = Number(readFileSync(join(directory, "watchdog"), "utf8").split(" ")[0]);
    process.kill(-pid, "SIGKILL");
    await eventually(() => processStates(`watchdog\0${args[0]}`)).toEqual([]);
  };
  const reopen = async () => (await connect(config)).sandboxes.get(box.reference);
  return { config, client, box, directory, file, args, backdate, byWatchdog, killWatchdog, reopen };
}

async function portOf(config: LocalOptions): Promise<AdapterSession["sandboxes"]> {
  localSetup(config);
  const setup = { credentials: {}, config: localAdapter.config.parse(config) };
  return (await localAdapter.connect(setup, call)).sandboxes;
}

describe.for(ISOLATIONS)("with isolation %s and no client alive", (isolation) => {
  it("an unused sandbox stops, has its files a week later, and goes after 30 days", async () => {
    const { config, client, box, directory, backdate, byWatchdog, reopen } = await leased({
      isolation,
    });
    await box.writeTextFile("note", "kept");
    const daemon = await startDaemon(box);
    await client.close();

    backdate(16 * MINUTE);
    await byWatchdog(() => sleepers(daemon)).toEqual([]);
    backdate(7 * DAY);
    const later = await connect(config);
    const again = await later.sandboxes.get(box.reference);
    await eventually(async () => (await again.inspect()).state).toBe("archived");
    await again.resume();
    expect(await again.readTextFile("note")).toBe("kept");
    await again.suspend();
    await later.close();

    backdate(29 * DAY);
    expect((await reopen()).state).toBe("paused");
    backdate(2 * DAY);
    await byWatchdog(() => existsSync(directory)).toBe(false);
    await eventually(() => leftovers(config.root, isolation)).toEqual([]);
  });
});

it("never interrupts a sandbox that is used every five minutes for a day", async () => {
  const { config, box, backdate } = await leased();
  const daemon = await startDaemon(box);
  const port = await portOf(config);
  let record = (await port.get(box.id, call))!;
  expect(record.lease).toEqual({ idleSeconds: 900, keepSeconds: 30 * DAY });
  for (let passed = 0; passed < DAY; passed += 5 * MINUTE) {
    backdate(5 * MINUTE);
    record = (await port.get(box.id, call))!;
    record = (await port.extendLease!(record, record.lease!, call)) as SandboxRecord;
  }
  expect([record.nativeState, sleepers(daemon)]).toEqual(["running", ["S"]]);
});

it("takes a command for use", async () => {
  const { client, file, backdate, reopen } = await leased();
  await client.close();
  backdate(8 * MINUTE);
  const before = statSync(file).mtimeMs;
  await output(await reopen(), "true");
  await eventually(() => statSync(file).mtimeMs - before).toBeGreaterThan(7 * MINUTE * 1000);
});

it("is stopped and deleted by a read when its watchdog has been killed", async () => {
  const { client, backdate, killWatchdog, reopen } = await leased({
    lifecycle: { keepSeconds: DAY },
  });
  await client.close();
  await killWatchdog();
  backdate(16 * MINUTE);
  expect((await reopen()).state).toBe("archived");
  backdate(DAY);
  await expect(reopen()).rejects.toMatchObject({ code: "NOT_FOUND" });
});

it("does not count the time for which the computer slept against a running sandbox", async () => {
  const { client, args, backdate, killWatchdog, reopen } = await leased();
  await client.close();
  await killWatchdog();
  backdate(60 * MINUTE);
  const anHourInOneStep = `
    behind=3600
    date() { if [ "$1" = +%s ]; then echo $(($(command date +%s) - behind)); else command date "$@"; fi; }
    sleep() { [ $behind != 0 ] || exit 0; behind=0; }`;
  await runScript(["watchdog", ...args], SCRIPT + anHourInOneStep);
  expect((await reopen()).state).toBe("running");
});

it("gives way to a deadline that is named later, which use does not move", async () => {
  const { config, box, backdate } = await leased();
  const port = await portOf(config);
  const stale = (await port.get(box.id, call))!;
  const { expiresAt } = await box.renew({ forSeconds: DAY });
  await port.extendLease!(stale, stale.lease!, call);
  backdate(60 * MINUTE);
  const record = await port.get(box.id, call);
  expect([record?.nativeState, record?.expiresAt, record?.lease]).toEqual([
    "running",
    expiresAt,
    undefined,
  ]);
});

it("can be renewed on a full disk", async () => {
  const root = tempRoot();
  const behind = unshared("--mount", [`mount -t tmpfs -o size=4m small '${root}'`]);
  expect(await runClient("renewWhenFull", { config: { root } }, { behind })).toEqual({
    full: "ENOSPC",
    hours: 2,
  });
});
