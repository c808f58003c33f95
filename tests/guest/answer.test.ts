import { Readable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseAnswer } from "../../src/guest/answer.js";
import { lines as splitLines } from "../../src/api/files/text.js";

const TAG = "0123456789abcdef01234567";
const settings = { seed: 7, numRuns: 500 };

const noise = fc.string({ unit: fc.constantFrom(...Array.from("<>:@\n\r=Aa1 é")) });
const content = fc.record({
  words: fc.array(fc.stringMatching(/^[a-z0-9-]{1,8}$/), { minLength: 1 }),
  attachments: fc.array(
    fc.uint8Array({ maxLength: 200 }).map((bytes) => Buffer.from(bytes)),
    { maxLength: 3 },
  ),
});

function print({ words, attachments }: { words: string[]; attachments: Buffer[] }) {
  const records = attachments.flatMap((bytes) => [
    `:${bytes.length}`,
    ...(bytes.toString("base64").match(/.{1,76}/g) ?? []),
  ]);
  return [`<${TAG}`, words.join(" "), ...records, `>${TAG}`].join("\n");
}

test("finds a frame in any noise, with either line ending, and after the remains of another", () => {
  fc.assert(
    fc.property(content, noise, noise, fc.boolean(), fc.nat(), (sent, before, after, crlf, cut) => {
      const frame = print(sent);
      const output = `${before}\n${frame.slice(0, cut % frame.length)}\n${frame}\n${after}`;
      expect(parseAnswer(crlf ? output.replaceAll("\n", "\r\n") : output, TAG)).toEqual(sent);
    }),
    settings,
  );
});

test("confirms nothing from a frame that has lost its start or its end", () => {
  fc.assert(
    fc.property(content, fc.nat(), (sent, seed) => {
      const frame = print(sent);
      const cut = seed % frame.length;
      for (const part of [frame.slice(0, cut), frame.slice(cut + 1)])
        expect(() => parseAnswer(part, TAG)).toThrow(
          expect.objectContaining({ effect: "unknown" }),
        );
    }),
    settings,
  );
});

test("rejects an attachment with a line added or dropped", () => {
  const lines = print({ words: ["ok"], attachments: [Buffer.alloc(200, "xyz")] }).split("\n");
  fc.assert(
    fc.property(fc.integer({ min: 2, max: 6 }), fc.string({ minLength: 1 }), (at, extra) => {
      const dropped = lines.filter((_, index) => index !== at);
      const added = [...lines.slice(0, at + 1), extra, ...lines.slice(at + 1)];
      for (const changed of [dropped, added])
        expect(() => parseAnswer(changed.join("\n"), TAG)).toThrow("damaged");
    }),
    settings,
  );
});

test("ignores another request's frame", () => {
  expect(() => parseAnswer(print({ words: ["ok"], attachments: [] }), "f".repeat(24))).toThrow(
    "damaged",
  );
});

test("splits a stream into the same lines wherever its chunks end, or refuses a long one", async () => {
  const line = fc.string({ unit: fc.constantFrom("a", " ", "é", "😀"), minLength: 1 });
  const ending = fc.constantFrom("\n", "\r\n");
  const cuts = fc.array(fc.nat(60)).map((all) => all.toSorted((a, b) => a - b));
  const property = fc.asyncProperty(fc.array(line), ending, cuts, async (sent, end, at) => {
    const bytes = Buffer.from(sent.join(end));
    const chunks = [0, ...at].map((start, index) => bytes.subarray(start, at[index]));
    const reading = Readable.from(splitLines(Readable.from(chunks), "file", 20)).toArray();
    if (sent.every((text) => Buffer.byteLength(text) <= 20)) expect(await reading).toEqual(sent);
    else await expect(reading).rejects.toMatchObject({ code: "OUTPUT_CAPACITY" });
  });
  await fc.assert(property, settings);
});
