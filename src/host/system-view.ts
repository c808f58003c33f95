// The bubblewrap options that decide what a guest sees of the host.
import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { isExecutable, SYSTEM_PATH } from "./programs.js";

export const SYSTEM_DIRECTORIES = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/**
 * What installed programs need from /etc. A final `*` is a wildcard. The rest of /etc stays hidden
 * because it may hold the host's secrets, as Maven's settings and Chromium's policies do.
 */
const SHARED_SETTINGS = `
  alternatives ld.so.* localtime timezone locale.alias os-release lsb-release debian_version
  mime.types magic magic.mime protocols rpc services terminfo fonts papersize xml sgml
  ca-certificates crypto-policies ssl/certs ssl/cert.pem ssl/openssl.cnf
  pki/ca-trust pki/tls/certs pki/tls/cert.pem
  java* perl python3* mono maven/m2.conf maven/logging php/*/mods-available php/*/cli/conf.d
  R/Renviron R/Makeconf R/ldpaths R/repositories octave* matplotlibrc
  chromium.d chromium/master_preferences firefox* libreoffice ImageMagick-* ghostscript texmf
  groff manpath.config man_db.conf`
  .trim()
  .split(/\s+/);

/** Some service accounts have one of these as their home. */
const PROGRAM_DIRECTORY = /^\/usr(\/local)?(\/(s?bin|lib|share))?$/;

export function systemDirectories(): string[] {
  return SYSTEM_DIRECTORIES.filter((path) => existsSync(path)).flatMap((path) =>
    lstatSync(path).isSymbolicLink()
      ? ["--symlink", readlinkSync(path), path]
      : ["--ro-bind", path, path],
  );
}

/** What exists under a directory and matches a path whose parts may end in `*`. */
function matches(directory: string, [part, ...rest]: readonly string[]): string[] {
  if (!existsSync(directory)) return [];
  if (part === undefined) return [directory];
  const names = part.endsWith("*")
    ? readdirSync(directory).filter((name) => name.startsWith(part.slice(0, -1)))
    : [part];
  return names.flatMap((name) => matches(join(directory, name), rest));
}

/** The directories above a path, from the top. bubblewrap would make them private to its own user. */
export function parentsOf(path: string): string[] {
  const parent = dirname(path);
  return parent === "/" ? [] : [...parentsOf(parent), "--dir", parent];
}

export function systemSettings(): string[] {
  const paths = SHARED_SETTINGS.flatMap((pattern) => matches("/etc", pattern.split("/")));
  return [
    "--dir",
    "/etc",
    ...paths.flatMap((path) => [...parentsOf(path), "--ro-bind", path, path]),
  ];
}

/** Covers what is private but lies under /usr, such as a container's /usr/src/app. */
export function concealed(directories: readonly string[]): string[] {
  return [homedir(), "/usr/src", ...directories]
    .filter((path) => existsSync(path))
    .map((path) => realpathSync(path))
    .filter((path) => path.startsWith("/usr/") && !PROGRAM_DIRECTORY.test(path))
    .sort((a, b) => b.length - a.length)
    .flatMap((path) => ["--tmpfs", path, "--remount-ro", path]);
}

export function hiddenPrograms(names: readonly string[]): string[] {
  const paths = SYSTEM_PATH.split(":")
    .flatMap((directory) => names.map((name) => join(directory, name)))
    .filter(isExecutable)
    .map((path) => realpathSync(path));
  return [...new Set(paths)].flatMap((path) => ["--ro-bind", "/dev/null", path]);
}
