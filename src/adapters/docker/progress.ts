import { StringDecoder } from "node:string_decoder";
import type { Call } from "../../adapter.js";
import type { Engine, Request } from "./api.js";
import { fromJson, type ProgressLine, progressLine } from "./wire.js";

/** A step of a build may say nothing for long, and so may Podman while it unpacks a layer. */
const QUIET_SECONDS = 1800;

/** Reads the lines of a pull or build. Gives its failure, which comes as a line inside a 200. */
export async function follow(
  engine: Engine,
  route: string,
  { onLine, ...request }: Request & { onLine: (line: ProgressLine) => void },
  call: Call,
): Promise<string | undefined> {
  const decoder = new StringDecoder();
  let unfinished = "";
  let failure: string | undefined;
  const onData = (bytes: Buffer): void => {
    const texts = (unfinished + decoder.write(bytes)).split("\n");
    unfinished = texts.pop() ?? "";
    for (const line of texts.flatMap((text) => fromJson(progressLine, text) ?? [])) {
      failure ??= line.errorDetail?.message.trim();
      onLine(line);
    }
  };
  try {
    await engine.send(route, { ...request, holdSeconds: QUIET_SECONDS, onData }, call);
    onData(Buffer.from("\n"));
    return failure;
  } catch (error) {
    call.signal.throwIfAborted();
    return (error as Error).message;
  }
}
