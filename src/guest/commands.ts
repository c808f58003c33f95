import type { Call } from "../contract/call.js";
import type { CommandPort, CommandStatus } from "../contract/guest.js";
import { unconfirmed } from "../contract/results.js";
import { CLAIMS } from "./claims.js";
import { homeUnwritable, isDelivery, readStatus } from "./command-status.js";
import { embedded } from "./embedded.generated.js";
import { launchScript } from "./launch.js";
import { compact, invoke } from "./quote.js";
import { type Answer, BRIEF_SECONDS, holdWithin, runScript } from "./script.js";
import type { GuestTransport } from "./transport.js";

const MOST_COLLECTED_AT_ONCE = 64;

const REPORT = compact(embedded["report.sh"]);
const STOP = compact(embedded["stop.sh"]);

export function createCommandPort(transport: GuestTransport): CommandPort {
  /** Commands whose output this client has, and which the next script removes. */
  const delivered: string[] = [];

  async function ask(id: string, body: string, holdSeconds: number, call: Call): Promise<Answer> {
    const collected = delivered.splice(0, MOST_COLLECTED_AT_ONCE);
    const script = `${REPORT}${invoke("bs_collect", ...collected)}\n${body}`;
    try {
      const answer = await runScript(transport, script, holdSeconds + BRIEF_SECONDS, call);
      if (isDelivery(answer) && !call.signal.aborted) delivered.push(id);
      return answer;
    } catch (error) {
      delivered.push(...collected);
      throw error;
    }
  }

  return {
    async start(request, holdSeconds, call): Promise<CommandStatus> {
      const hold = holdWithin(transport, holdSeconds);
      const launch = await launchScript(transport, request, hold, call);
      const answer = await ask(request.id, CLAIMS + launch, hold, call);
      const status = readStatus(answer, request.id, request.cwd);
      if (!status) throw unconfirmed("The command's record in ~/.beachside has been removed.");
      if (status.state === "refused") throw status.error;
      return status;
    },

    async observe(id, holdSeconds, call): Promise<CommandStatus | null> {
      const hold = holdWithin(transport, holdSeconds);
      const body = `${invoke("bs_await", id, hold)}\n${invoke("bs_report", id)}`;
      return readStatus(await ask(id, body, hold, call), id);
    },

    async cancel(id, call): Promise<void> {
      const answer = await ask(id, CLAIMS + STOP + invoke("bs_cancel", id), 0, call);
      if (answer.words[0] !== "cancelled") throw homeUnwritable();
    },
  };
}
