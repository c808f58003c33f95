/**
 * Advice that names SDK calls or settings. The CLI replaces each with advice about its own flags.
 */
export const Advice = {
  resume: "Call resume() first.",
  allowUnconfirmed: 'Flush your writers, then pass { storage: "allow-unconfirmed" }.',
  recover: "Pass error.reference to recover() to learn how it ended.",
  capabilities: "capabilities() lists what it does.",
  chooseTarget: "Set target to one that is:",
  useDocker: 'use docker() from "beachside/docker"',
} as const;
