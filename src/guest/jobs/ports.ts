import * as z from "zod";
import type { Call } from "../../contract/call.js";
import { parseReply } from "../../contract/results.js";
import type { Link } from "../link.js";
import { orByShell } from "../once.js";
import { compact, invoke } from "../quote.js";
import { holdFor, runHeld } from "../script.js";
import { embedded } from "./embedded.generated.js";

const LISTENING = compact(embedded["listening.sh"]);

export function isListening(
  link: Link,
  port: number,
  holdSeconds: number,
  call: Call,
): Promise<boolean> {
  async function byShell(): Promise<boolean> {
    const hold = holdFor(link.transport, holdSeconds, call);
    const body = LISTENING + invoke("bs_await_port", port, hold);
    const { words } = await runHeld(link.transport, body, hold, call);
    return parseReply(z.enum(["yes", "no"]), words[0], "a port check") === "yes";
  }

  return link
    .ask({ name: "ports.wait", args: { port }, holdSeconds, hasShellPath: true }, call)
    .then(({ value }) => parseReply(z.boolean(), value, "a port check"), orByShell(byShell));
}
