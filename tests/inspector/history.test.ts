import { readFile, truncate } from "node:fs/promises";
import { dirname } from "node:path";
import { openHistory } from "beachside/inspector";
import { describe, expect, it } from "vitest";
import { feed } from "../../src/inspector/feed.js";
import { History } from "../../src/inspector/history.js";
import { jsonLines, temporaryFile, transition } from "./support.js";

function ended(history: History, count: number) {
  for (let n = 0; n < count; n++) history.add(transition({ id: `gone-${n}`, to: "deleted" }));
}
const idsIn = (history: History) => history.all().map((entry) => entry.transition.id);

describe("a full history", () => {
  it("keeps the latest transitions, and the last one of whatever has not ended", () => {
    const history = new History(2);
    history.add(transition({ id: "submission", to: "creating" }));
    history.add(transition({ id: "quiet", previousId: "submission" }));
    history.add(transition({ id: "gone-0" }));
    ended(history, 10);
    expect(idsIn(history)).toEqual(["quiet", "gone-8", "gone-9"]);
  });

  it("stays bounded when nothing ever ends", () => {
    const history = new History(2);
    for (let n = 0; n < 100; n++) history.add(transition({ id: `${n}` }));
    expect(idsIn(history)).toEqual(["96", "97", "98", "99"]);
  });

  it("starts a page over, instead of queueing for one that has fallen behind", async () => {
    const history = new History(3);
    const updates = feed(history, { name: "acme", isLive: true }, new AbortController().signal);
    await updates.next();
    ended(history, 2);
    expect((await updates.next()).value).toEqual({ entries: history.all() });
    ended(history, 8);
    expect((await updates.next()).value).toMatchObject({
      entries: [{ sequence: 7 }, { sequence: 8 }, { sequence: 9 }],
      reset: { dropped: 7 },
    });
  });
});

describe("a saved history", () => {
  const saved = jsonLines([
    transition({ labels: { équipe: "a\u2028b" } }),
    transition({ from: "running", to: "deleted", event: "seen.deleted" }),
  ]);

  it.each([
    ["as it was written", saved],
    ["with CRLF, a BOM and blank lines", `\uFEFF${saved.replaceAll("\n", "\r\n\r\n")}`],
    ["without its last newline", saved.trimEnd()],
  ])("opens %s", async (_, content) => {
    await using inspector = await openHistory(await temporaryFile(content));
    const copy = await temporaryFile();
    await inspector.save(copy);
    const linesOf = (text: string) =>
      text
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    expect(linesOf(await readFile(copy, "utf8"))).toEqual(linesOf(saved));
  });

  it.each([
    ["cut short", saved.slice(0, -9), /^Line 2 of .*história.jsonl is not complete JSON/],
    ["in UTF-16", Buffer.from(`\uFEFF${saved}`, "utf16le"), /^Line 1 .* UTF-8/],
    ["some other JSON", '{"key":"secret"}', /^Line 1 .* is not a transition \(kind/],
    ["some other file", "KEY=secret", /^Line 1 /],
    ["from a later version", saved.replace("deleted", "hibernating"), /^Line 2 .* names a state/],
  ])("gives one clear line when it is %s", async (_, content, message) => {
    const error = await openHistory(await temporaryFile(content)).catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: "INVALID_ARGUMENT",
      message: expect.stringMatching(message),
    });
    expect(error.message).not.toMatch(/\n|secret/);
  });

  it("says so when it is missing, a directory or too large", async () => {
    const path = await temporaryFile();
    await expect(openHistory(`${path}.old`)).rejects.toMatchObject({ code: "NOT_FOUND" });
    await expect(openHistory(dirname(path))).rejects.toMatchObject({ reason: "EISDIR" });
    await truncate(path, 257 * 2 ** 20);
    await expect(openHistory(path)).rejects.toThrow("over 256 MiB");
  });
});
