import type { TransferProgress } from "../index.js";
import { byteSize, printable } from "./output.js";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 100;
const CLEAR_LINE = "\r\x1b[K";

/** Writes to stderr, in place of the line that `progress` is showing, which then comes back below. */
export function writeAbove(text: string): void {
  const { stderr } = process;
  stderr.write(stderr.isTTY && process.env.TERM !== "dumb" ? CLEAR_LINE + text : text);
}

/** Shows a line on a terminal's stderr while `work` is under way, and leaves no trace of it. */
export async function progress<T>(
  doing: string,
  work: Promise<T>,
  detail: () => string = () => "",
): Promise<T> {
  const { stderr } = process;
  if (!stderr.isTTY || process.env.TERM === "dumb") return work;
  const began = Date.now();
  let frames = 0;
  const timer = setInterval(() => {
    const seconds = Math.floor((Date.now() - began) / 1000);
    const line = `${FRAMES[frames++ % FRAMES.length]} ${printable(doing)}… ${seconds ? `${seconds}s` : ""} ${detail()}`;
    // A line that wraps could not be cleared.
    stderr.write(CLEAR_LINE + line.slice(0, (stderr.columns || 80) - 1));
  }, FRAME_MS);
  try {
    return await work;
  } finally {
    clearInterval(timer);
    if (frames > 0) stderr.write(CLEAR_LINE);
  }
}

const BAR_WIDTH = 20;

/** Such as `██████░░░░ 3 MiB of 5 MiB`, or the bytes alone while the total is not known. */
export function bar({ bytes, totalBytes }: TransferProgress): string {
  if (!totalBytes) return byteSize(bytes);
  const filled = "█".repeat(Math.floor(BAR_WIDTH * Math.min(1, bytes / totalBytes)));
  return `${filled.padEnd(BAR_WIDTH, "░")} ${byteSize(bytes)} of ${byteSize(totalBytes)}`;
}
