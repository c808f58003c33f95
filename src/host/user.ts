// Who a bubblewrap guest is, inside and on the host.
import { readFileSync, writeFileSync } from "node:fs";

/** The guest's user and group id. Distributions assign nothing in this range. */
export const GUEST_ID = 61_000;

function ownRanges(map: "uid_map" | "gid_map"): { first: number; count: number }[] {
  const lines = readFileSync(`/proc/self/${map}`, "utf8").trim().split("\n");
  return lines.map((line) => {
    const [first = 0, , count = 0] = line.trim().split(/\s+/).map(Number);
    return { first, count };
  });
}

/**
 * Whether guests run as `GUEST_ID` on the host too. Under root they must, or they would own the
 * host's system files. Any other user can map only their own id.
 */
export function hasSeparateUser(): boolean {
  return (
    process.geteuid?.() === 0 &&
    ownRanges("uid_map").some(({ first, count }) => first <= GUEST_ID && GUEST_ID < first + count)
  );
}

/** Gives a new user namespace its ids. */
export function mapUsers(pid: number): void {
  const separate = hasSeparateUser();
  if (!separate) writeFileSync(`/proc/${pid}/setgroups`, "deny");
  const own = { uid_map: process.geteuid?.(), gid_map: process.getegid?.() };
  for (const map of ["uid_map", "gid_map"] as const) {
    const lines = separate
      ? ownRanges(map).map(({ first, count }) => `${first} ${first} ${count}\n`)
      : [`${GUEST_ID} ${own[map]} 1\n`];
    writeFileSync(`/proc/${pid}/${map}`, lines.join(""));
  }
}

/** The options that make nsenter the guest's user, who loses every capability on `exec`. */
export function becomeGuest(): string[] {
  return hasSeparateUser()
    ? [`--setuid=${GUEST_ID}`, `--setgid=${GUEST_ID}`]
    : ["--preserve-credentials"];
}
