import { spawn } from "node:child_process";

const OPENERS: Partial<Record<NodeJS.Platform, string>> = { darwin: "open", win32: "explorer" };

/** Only for a person at a terminal. If it fails, they still have the printed address. */
export function openBrowser(url: string): void {
  const opener = OPENERS[process.platform] ?? "xdg-open";
  const hasDisplay = opener !== "xdg-open" || process.env.DISPLAY || process.env.WAYLAND_DISPLAY;
  if (!process.stderr.isTTY || !hasDisplay) return;
  spawn(opener, [url], { stdio: "ignore", detached: true })
    .on("error", () => undefined)
    .unref();
}
