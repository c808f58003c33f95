import { isIP } from "node:net";
import { domainToASCII } from "node:url";
import * as z from "zod";

/** The only places that a sandbox may reach. With nothing in it, the sandbox reaches nothing. */
export interface AllowList {
  /** Every public address. Private and link-local ones still need a range. */
  readonly internet: boolean;
  /** Lower-case ASCII names, sorted. `*.example.com` covers the subdomains and not the name itself. */
  readonly hosts: readonly string[];
  /** IPv4 or IPv6 ranges, sorted, each with its prefix length. */
  readonly ranges: readonly string[];
}

const INTERNET = "internet";
const MOST_ENTRIES = 1000;
/** The last label is never a number, so that a mistyped address is not taken for a name. */
const HOST =
  /^(?=.{1,253}$)([a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/;

function asRange(text: string): string | undefined {
  const [, address = "", length] = /^([^/%]*)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const bits = { 4: 32, 6: 128 }[isIP(address)];
  return bits && Number(length ?? bits) <= bits
    ? `${address}/${Number(length ?? bits)}`
    : undefined;
}

function asHost(text: string): string | undefined {
  const [, wildcard = "", name = ""] = /^(\*\.)?([^/:?#@\\]*?)\.?$/.exec(text) ?? [];
  const ascii = domainToASCII(name);
  return HOST.test(ascii) ? wildcard + ascii : undefined;
}

const entry = z
  .string()
  .trim()
  .toLowerCase()
  .transform((text) => asRange(text) ?? asHost(text))
  .pipe(
    z.string({
      error:
        'expected a host such as "pypi.org" or "*.github.com", a range such as "10.1.0.0/16", or "internet", with no scheme, port or path',
    }),
  );

export const allowListSchema: z.ZodType<AllowList, string[]> = z
  .array(entry)
  .max(MOST_ENTRIES)
  .transform((given) => {
    const entries = [...new Set(given)].sort();
    return {
      internet: entries.includes(INTERNET),
      hosts: entries.filter((text) => text !== INTERNET && !text.includes("/")),
      ranges: entries.filter((text) => text.includes("/")),
    };
  });
