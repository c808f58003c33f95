import type { Guest } from "../contract/guest.js";
import { explainRecord } from "./files/errors.js";
import { createFilePort } from "./files/index.js";
import { createGate } from "./gate.js";
import { createCommandPort } from "./jobs/commands.js";
import { withEnvOf } from "./jobs/launch.js";
import { isListening } from "./jobs/ports.js";
import { createProcessPort, explainControl } from "./jobs/processes.js";
import { Link } from "./link.js";
import { createClaimPort } from "./once.js";
import type { GuestTransport } from "./transport.js";
import { createForwardPort, createWatchPort, readMetrics } from "./workspace.js";

/**
 * Commands, files and processes for any sandbox that can run a shell script and move a file.
 * Keep one for each sandbox: it holds the channel, and knows which output has been delivered.
 */
export function createGuest(transport: GuestTransport): Guest {
  const link = new Link(transport);
  const withEnv = withEnvOf(transport);
  const { flush, ...commands } = createCommandPort(link, withEnv);
  return {
    claims: createClaimPort(link, (failure) => explainControl(failure) ?? explainRecord(failure)),
    commands,
    gate: createGate(transport),
    files: createFilePort(link),
    processes: createProcessPort(link, withEnv),
    isListening: (port, holdSeconds, call) => isListening(link, port, holdSeconds, call),
    warm: (call) => link.warm(call),
    stayWarm: (onLost) => link.stayWarm(onLost),
    flush,
    close: () => link.close(),
    watches: createWatchPort(link),
    forwards: createForwardPort(link),
    metrics: (call) => readMetrics(link, call),
  };
}
