import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parseAnswer } from "../../src/guest/answer.js";
import { pageOf, readReply } from "../../src/guest/processes/replies.js";

const options = { seed: 7, numRuns: 300 };
const unconfirmed = expect.objectContaining({ effect: "unknown" });

const pages = fc.record({
  pieces: fc.array(fc.uint8Array({ minLength: 1, maxLength: 20 }), { minLength: 1, maxLength: 6 }),
  stream: fc.constantFrom(0, 1),
  asked: fc.nat(),
  dropped: fc.nat(2),
});
type Page = typeof pages extends fc.Arbitrary<infer Value> ? Value : never;

function printed({ pieces, stream, asked, dropped }: Page) {
  const data = Buffer.concat(pieces);
  const cursor = asked + dropped;
  const end = cursor + data.length;
  const status = { state: "running", exitCode: null, timedOut: false, start: cursor, end };
  const runs = pieces.map(({ length }) => length);
  const head = JSON.stringify({ answer: "done", status, cursor, stream, runs });
  return `<t\n${head}\n:${data.length}\n${data.toString("base64")}\n>t\n`;
}

function parsed(text: string, asked: number) {
  const { words, attachments } = parseAnswer(text, "t");
  const reply = readReply({ words, attachments: attachments as Buffer[] });
  return pageOf(reply, reply.data, asked);
}

describe("a reply from the helper", () => {
  it("gives back any page, with each chunk's stream and cursor", () => {
    const property = fc.property(pages, (page) => {
      let cursor = page.asked + page.dropped;
      const chunks = page.pieces.map((piece, index) => ({
        stream: ["stdout", "stderr"][(page.stream + index) % 2],
        bytes: Buffer.from(piece),
        cursor: (cursor += piece.length),
      }));
      expect(parsed(printed(page), page.asked)).toMatchObject({ chunks, gap: page.dropped > 0 });
    });
    fc.assert(property, options);
  });

  it("is refused when it is cut anywhere", () => {
    const property = fc.property(pages, fc.nat(), (page, at) => {
      const text = printed(page).trimEnd();
      expect(() => parsed(text.slice(0, at % text.length), page.asked)).toThrow(unconfirmed);
    });
    fc.assert(property, options);
  });

  it("is refused when its bytes are not as many as it says, or come before the cursor", () => {
    const property = fc.property(pages, (page) => {
      const longer = printed(page).replace('"runs":[', '"runs":[1,');
      expect(() => parsed(longer, page.asked)).toThrow(unconfirmed);
      expect(() => parsed(printed(page), page.asked + 3)).toThrow(unconfirmed);
    });
    fc.assert(property, options);
  });

  it("is refused when it is any other text or JSON", () => {
    const property = fc.property(fc.oneof(fc.string(), fc.json()), (text) => {
      expect(() => readReply({ words: [text], attachments: [] })).toThrow(unconfirmed);
    });
    fc.assert(property, options);
  });

  it("is refused when it claims an exit with no code", () => {
    const status = { state: "exited", exitCode: null, timedOut: false, start: 0, end: 0 };
    const words = [JSON.stringify({ answer: "done", status })];
    expect(() => readReply({ words, attachments: [] })).toThrow(unconfirmed);
  });
});
