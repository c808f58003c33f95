import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeFrame, FrameReader } from "../../src/guest/frames.js";
import { endedWith, pageOf, reportOf } from "../../src/guest/jobs/replies.js";
import { MiB } from "./support.js";

const settings = { seed: 7, numRuns: 1000 };
const bytes = fc.uint8Array({ maxLength: 80 }).map((each) => Buffer.from(each));
const frame = fc.record({
  id: fc.nat(),
  head: fc.dictionary(fc.stringMatching(/^[a-z]*$/), fc.string({ unit: "binary" }), {
    noNullPrototype: true,
  }),
  body: bytes,
});
const cuts = fc.array(fc.nat(40));

function read(stream: Buffer, sizes: number[]) {
  const reader = new FrameReader();
  let at = 0;
  const chunks = [...sizes, Infinity].map((size) => stream.subarray(at, (at += size)));
  return chunks
    .flatMap((chunk) => [...reader.read(chunk)])
    .map(({ id, head, pieces }) => ({ id, head, body: Buffer.concat(pieces) }));
}

const encoded = (frames: { id: number; head: object; body: Buffer }[]) =>
  Buffer.concat(frames.flatMap(({ id, head, body }) => encodeFrame(id, head, body)));

/** Whatever it is given, a parser gives a value or says that the answer proves nothing. */
function survives(parse: () => unknown) {
  try {
    parse();
    return "parsed";
  } catch (error) {
    expect(error).toMatchObject({ name: "AdapterError", effect: "unknown" });
    return "refused";
  }
}

test("the client finds the same frames wherever the chunks end", () => {
  const property = fc.property(fc.array(frame), cuts, (frames, sizes) => {
    expect(read(encoded(frames), sizes)).toEqual(frames);
  });
  fc.assert(property, settings);
});

test("the client survives damaged frames, and allocates nothing for a length that is only claimed", () => {
  const outcomes = new Set<string>();
  const frames = fc.array(frame, { minLength: 1 });
  const property = fc.property(frames, fc.nat(), bytes, cuts, (sent, at, noise, sizes) => {
    const stream = encoded(sent);
    noise.copy(stream, at % stream.length);
    outcomes.add(survives(() => read(stream, sizes)));
  });
  fc.assert(property, settings);
  expect(outcomes).toEqual(new Set(["parsed", "refused"]));

  const boast = Buffer.from("000000010000000201000000" + "7b7d", "hex");
  const before = process.memoryUsage().arrayBuffers;
  const readers = Array.from({ length: 50 }, () => new FrameReader());
  for (const reader of readers) expect([...reader.read(boast)]).toEqual([]);
  expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(16 * MiB);
  boast.writeUInt32BE(16 * MiB + 1, 8);
  expect(survives(() => read(boast, []))).toBe("refused");
});

test("a page or a result that does not add up is refused", () => {
  const page = { cursor: 5, stream: 1, runs: [2, 1] };
  const report = reportOf({ state: "running", end: 8, page });
  expect(pageOf(report, [Buffer.from("a"), Buffer.from("bcd")], 4)).toEqual({
    chunks: [
      { stream: "stderr", bytes: Buffer.from("a"), cursor: 6 },
      { stream: "stderr", bytes: Buffer.from("b"), cursor: 7 },
      { stream: "stdout", bytes: Buffer.from("c"), cursor: 8 },
    ],
    gap: true,
    rest: [Buffer.from("d")],
  });
  const exit = { cause: "exit", code: 0, signal: null } as const;
  for (const parse of [
    () => pageOf(report, [Buffer.from("ab")], 5),
    () => pageOf(report, [Buffer.from("abc")], 6),
    () => reportOf({ state: "ended" }),
    () => endedWith(exit, Buffer.from("\x002 1 0\nab")),
    () => endedWith(exit, Buffer.from("ab")),
  ])
    expect(survives(parse)).toBe("refused");
});

test("the helper's parsers survive damaged frames and WebSocket messages in bounded memory", async () => {
  const paths = ["fuzz.py", "../../src/guest/runtime"].map((path) =>
    fileURLToPath(new URL(path, import.meta.url)),
  );
  const { stdout } = await promisify(execFile)("python3", ["-I", "-B", ...paths]);
  const { whole, refused, peakBytes } = JSON.parse(stdout);
  expect([whole, refused > 1000, peakBytes < 40 * MiB]).toEqual([1500, true, true]);
});
