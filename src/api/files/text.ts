import { constants, isUtf8 } from "node:buffer";
import { refusal } from "../../actors/failures.js";
import { BeachsideError } from "../../contract/errors.js";

const NEWLINE = 0x0a;
const RETURN = 0x0d;

/** Refuses what is not UTF-8, because replacement characters would corrupt a file written back. */
export function decodeText(bytes: Uint8Array, source: string): string {
  if (!isUtf8(bytes)) {
    throw new BeachsideError(
      "INVALID_ARGUMENT",
      `${source} is not UTF-8. Get its bytes with readFile, and decode them yourself.`,
      { effect: "none", reason: "EILSEQ" },
    );
  }
  if (bytes.length > constants.MAX_STRING_LENGTH)
    throw refusal("OUTPUT_CAPACITY", `${source} is too long for a string. Use readTextLines.`);
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
}

/** Splits on bytes, because the limit is in bytes and `node:readline` has none. */
export async function* lines(
  chunks: AsyncIterable<Uint8Array>,
  path: string,
  maxLineBytes: number,
): AsyncGenerator<string> {
  const file = JSON.stringify(path);
  let pieces: Uint8Array[] = [];
  let size = 0;
  let number = 1;
  const tooLong = (): Error =>
    refusal(
      "OUTPUT_CAPACITY",
      `Line ${number} of ${file} is over ${maxLineBytes} bytes. Raise maxLineBytes, or use readFileStream.`,
    );
  const take = (terminated: boolean): string => {
    const whole = Buffer.concat(pieces);
    const line = terminated && whole.at(-1) === RETURN ? whole.subarray(0, -1) : whole;
    if (line.length > maxLineBytes) throw tooLong();
    const text = decodeText(line, `Line ${number} of ${file}`);
    [pieces, size] = [[], 0];
    // A byte order mark belongs to the file, not to its first line.
    return number++ === 1 ? text.replace(/^\uFEFF/, "") : text;
  };
  for await (const chunk of chunks) {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      pieces.push(chunk.subarray(start, end));
      yield take(true);
    }
    pieces.push(chunk.subarray(start));
    size += chunk.length - start;
    // One byte of slack, for a `\r` whose `\n` is in the next chunk.
    if (size > maxLineBytes + 1) throw tooLong();
  }
  if (size > 0) yield take(false);
}
