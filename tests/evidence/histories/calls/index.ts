import type { CloudName } from "../../../support/providers.js";
import { COMMAND_MOVES } from "./commands.js";
import { FAN_OUT_MOVES } from "./fan-out.js";
import { FILE_MOVES } from "./files.js";
import { PORT_MOVES } from "./ports.js";
import { SANDBOX_MOVES } from "./sandboxes.js";
import { SESSION_MOVES } from "./sessions.js";
import { STORED_MOVES } from "./stored.js";

const GUEST_MOVES = { ...COMMAND_MOVES, ...SESSION_MOVES, ...PORT_MOVES, ...FILE_MOVES };

export const MOVES = {
  ...SANDBOX_MOVES,
  ...STORED_MOVES,
  ...GUEST_MOVES,
  ...FAN_OUT_MOVES,
};

/** What each provider does not have, so that no step is spent on hearing so. */
const LACKS: Record<CloudName, RegExp | undefined> = {
  daytona: undefined,
  boat: /volume|image|allow list|forward/,
  boxd: /image/,
  e2b: /image/,
};

/** On a channel a file call is the cheapest there is. On Boat each starts a shell. */
const GUEST_SHARE: Record<CloudName, number> = { daytona: 1, boat: 0.2, boxd: 1, e2b: 1 };

export function weightsOn(cloud: CloudName) {
  const offered = Object.entries(MOVES).filter(([name]) => !LACKS[cloud]?.test(name));
  const share = (name: string) => (name in GUEST_MOVES ? GUEST_SHARE[cloud] : 1);
  return Object.fromEntries(
    offered.map(([name, { weight }]) => [name, Math.ceil(10 * weight * share(name))]),
  );
}
