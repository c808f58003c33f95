import * as z from "zod";
import type { Guest } from "../contract/guest.js";
import { parseReply } from "../contract/results.js";
import { createCommandPort } from "./commands.js";
import { embedded } from "./embedded.generated.js";
import { explainRecord } from "./files/errors.js";
import { createFilePort } from "./files/index.js";
import { createGate } from "./gate.js";
import { Link } from "./link.js";
import { createClaimPort } from "./once.js";
import { createProcessPort } from "./processes/index.js";
import { compact, invoke } from "./quote.js";
import { BRIEF_SECONDS, holdWithin, runScript } from "./script.js";
import type { GuestTransport } from "./transport.js";

const LISTENING = compact(embedded["listening.sh"]);
const yesOrNo = z.enum(["yes", "no"]);

/**
 * Commands, files and processes for any sandbox that can run a shell script and move a file.
 * Keep one for each sandbox: it remembers which delivered output its next command should remove.
 */
export function createGuest(transport: GuestTransport): Guest {
  const link = new Link(transport);
  return {
    gate: createGate(transport),
    claims: createClaimPort(link, explainRecord),
    close: () => link.close(),
    commands: createCommandPort(transport),
    files: createFilePort(link),
    processes: createProcessPort(transport),
    async isListening(port, holdSeconds, call): Promise<boolean> {
      const hold = holdWithin(transport, holdSeconds);
      const body = LISTENING + invoke("bs_await_port", port, hold);
      const { words } = await runScript(transport, body, hold + BRIEF_SECONDS, call);
      return parseReply(yesOrNo, words[0], "a port check") === "yes";
    },
  };
}
