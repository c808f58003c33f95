// Opens a channel to the helper, by either route.
import type { Call } from "../contract/call.js";
import { CHANNEL_MARK } from "../contract/channel-mark.js";
import { bundle, enter, FIND_PYTHON } from "./bundle.js";
import { Channel } from "./channel.js";
import { NoPythonError } from "./failures.js";
import { damaged } from "./frames.js";
import { prelude, randomId } from "./script.js";
import type { GuestChannel, GuestTransport } from "./transport.js";

/** How much a login profile may print before the greeting. */
const MOST_NOISE_BYTES = 1024 * 1024;

type Over<Kind> = Extract<GuestChannel, { over: Kind }>;

/** Calls follow the helper's code at once, so the first one waits for no greeting. */
export async function connectStdio(
  transport: GuestTransport,
  route: Over<"stdio">,
  onFailure: () => void,
  call: Call,
): Promise<Channel> {
  const tag = randomId();
  const script = [
    `${CHANNEL_MARK}\nexec 2>/dev/null\n${prelude(transport)}`,
    `${FIND_PYTHON} || { printf '\\n%s no-python\\n' ${tag}; exec cat >/dev/null; }`,
    enter(transport, "stdio", tag),
  ].join("\n");
  const stream = await route.open(script, call);
  const greeting = new RegExp(`\\n${tag} (ready|no-python)\\n`);
  let seen = Buffer.alloc(0);
  stream.once("close", onFailure);

  const channel = new Channel(stream, call, (chunk) => {
    seen = Buffer.concat([seen, chunk]);
    const found = greeting.exec(seen.toString("latin1"));
    if (!found && seen.length > MOST_NOISE_BYTES) throw damaged();
    if (!found) return undefined;
    stream.off("close", onFailure);
    if (found[1] === "no-python") throw new NoPythonError();
    return seen.subarray(found.index + found[0].length);
  });
  const { code } = bundle();
  const length = Buffer.alloc(4);
  length.writeUInt32BE(code.length);
  stream.write(Buffer.concat([length, code]));
  return channel;
}

/** Sends only the token until the helper answers, as another program may have taken the port. */
export async function connectWebSocket(
  route: Over<"websocket">,
  port: number,
  token: Uint8Array,
  call: Call,
): Promise<Channel> {
  const channel = new Channel(await route.open(port, call), call);
  try {
    await channel.ask({ head: {}, body: token }, call);
    return channel;
  } catch (error) {
    channel.close();
    throw error;
  }
}
