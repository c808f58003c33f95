// Who may read the inspector: the same rule for its files and for its socket.
import { timingSafeEqual } from "node:crypto";

/** Any port, so that the page can be reached through `ssh -L`. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

/** Why a request is turned away, or undefined when it may pass. */
export function objectionTo(host: string, path: string, token: string): string | undefined {
  // A site can point its own name at 127.0.0.1, and the browser would then let it read replies.
  if (!LOOPBACK_HOST.test(host)) return "Open the inspector as 127.0.0.1 or localhost.";
  const given = Buffer.from(path.split("/")[1] ?? "");
  const expected = Buffer.from(token);
  const hasToken = given.length === expected.length && timingSafeEqual(given, expected);
  return hasToken ? undefined : "Open the inspector's whole URL, which ends in its token.";
}
