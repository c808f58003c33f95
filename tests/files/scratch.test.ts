// Without Python nothing sweeps the sandbox's /tmp, so a write must remove its own scratch files.
import { existsSync, rmSync } from "node:fs";
import { type Call, createGuest, unconfirmed } from "beachside/adapter";
import { expect, onTestFinished, test } from "vitest";
import { call, shellTransport } from "../support/transport.js";

test.for(["its upload", "the check for room"])(
  "a write that is aborted during %s leaves no scratch file",
  async (moment) => {
    const transport = shellTransport({ python: false });
    onTestFinished(transport.close);
    const abort = new AbortController();
    const parcels: string[] = [];
    onTestFinished(() => parcels.forEach((path) => rmSync(path, { force: true })));
    const { files } = createGuest({
      ...transport,
      async upload(path, bytes) {
        await transport.upload(path, bytes);
        parcels.push(path);
        if (moment === "its upload") abort.abort();
        throw unconfirmed("The upload was cut.");
      },
      run(script, _, { signal }: Call) {
        if (parcels.length > 0) abort.abort();
        return signal.aborted ? Promise.reject(signal.reason) : transport.run(script);
      },
    });
    await files.stat("new", true, call);
    const contents = Buffer.alloc(500_000);
    const write = {
      kind: "write",
      path: "new",
      overwrite: true,
      parents: false,
      isStream: false,
      contents,
    } as const;
    const writing = files.change({ id: "a".repeat(24) }, write, { ...call, signal: abort.signal });
    await expect(writing).rejects.toMatchObject({ effect: "unknown" });
    expect(parcels.map(existsSync)).toEqual([false]);
  },
);
