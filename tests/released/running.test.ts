// launches.json.gz holds the two scripts that release 0.1 sent to start a keyed command and a process.
import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { appears, guestOn, isRunning, request } from "../guest/support.js";
import { call } from "../support/transport.js";

const fixture = readFileSync(new URL("0.1/launches.json.gz", import.meta.url));
const [startCommand, startProcess] = JSON.parse(gunzipSync(fixture).toString());

it.each([true, false])("joins a command that is still running, with Python: %s", async (python) => {
  const { commands, claims, transport, result, at, read } = guestOn({ python });
  await transport.execute(startCommand.replace("SANDBOX", transport.sandboxId));
  const keyed = { id: "a".repeat(24), fingerprint: "0".repeat(24), sender: "1" };
  const repeat = request("echo x >>runs", { ...keyed, formerFingerprints: ["f".repeat(24)] });
  expect(await commands.start(repeat, 0, call)).toMatchObject({ state: "running" });
  expect(await claims.bar(repeat, call)).toBe(false);
  const other = commands.start({ ...repeat, formerFingerprints: ["e".repeat(24)] }, 0, call);
  await expect(other).rejects.toMatchObject({ code: "CONFLICT" });
  writeFileSync(at("go"), "");
  expect(await result(repeat)).toMatchObject({ text: "before\nafter\n", exitCode: 3 });
  expect(read("runs")).toBe("x\n");
});

it("reads, writes to and terminates a process that is still running", async () => {
  const { processes, claims, transport, at, read } = guestOn({ channel: "stdio" });
  await transport.execute(startProcess.replace("SANDBOX", transport.sandboxId));
  const id = "b".repeat(24);
  const textFrom = async (cursor: number) => {
    const { chunks } = await processes!.read(id, { reader: "1", cursor }, 100, call);
    return Buffer.concat(chunks.map(({ bytes }) => bytes)).toString();
  };
  await appears(at("pid"));
  expect(await textFrom(0)).toBe("up\n");
  await processes!.control(
    id,
    { id: "c".repeat(24) },
    { kind: "write", bytes: Buffer.from("hi") },
    call,
  );
  expect(await textFrom(3)).toBe("hi");
  expect(await processes!.terminate(id, { id: "d".repeat(24) }, call)).toMatchObject({
    state: "exited",
    exitCode: 143,
  });
  expect(await claims.observe({ id: "d".repeat(24) }, 0, call)).toMatchObject({ value: true });
  expect(isRunning(read("pid"))).toBe(false);
});
