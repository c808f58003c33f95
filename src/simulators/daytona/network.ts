import * as z from "zod";
import { Refusal } from "../kit/http.js";
import type { Account } from "./account.js";
import { checked } from "./errors.js";
import type { SandboxRecord } from "./records.js";

const host = z.string().regex(/^(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*$/i, "Invalid domain");

/** Lists are checked and stored. Guests have no network for them to act on. */
export function checkAllowLists({ isOlder, switches }: Account, record: SandboxRecord): void {
  const { networkAllowList: ranges, domainAllowList: hosts, networkBlockAll } = record;
  if (ranges) checked(z.array(z.cidrv4()).max(10), ranges.split(","));
  if (hosts) checked(z.array(host).max(isOlder ? 10 : 100), hosts.split(","));
  if (isOlder) return;
  if ([ranges, hosts, networkBlockAll].filter(Boolean).length > 1) {
    throw new Refusal(400, "Only one of the network settings may be given");
  }
  if (hosts && switches.limitedEgress) {
    throw new Refusal(400, "Network access is restricted for this organization");
  }
}
