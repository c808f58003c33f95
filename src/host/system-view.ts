// The bubblewrap options that decide what a guest sees of the host.
import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { isExecutable, SYSTEM_PATH } from "./programs.js";

export const SYSTEM_DIRECTORIES = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/** What installed programs need from /etc. The rest describes the host, and may hold its secrets. */
const SHARED_SETTINGS =
  /^(alternatives|ca-certificates|crypto-policies|fonts|java.*|ld\.so\..*|localtime|mime\.types|os-release|perl|protocols|python3.*|services|terminfo)$/;
const CERTIFICATES = [
  "ssl/certs",
  "ssl/cert.pem",
  "ssl/openssl.cnf",
  "pki/ca-trust",
  "pki/tls/certs",
  "pki/tls/cert.pem",
];

/** Some service accounts have one of these as their home. */
const PROGRAM_DIRECTORY = /^\/usr(\/local)?(\/(s?bin|lib|share))?$/;

export function systemDirectories(): string[] {
  return SYSTEM_DIRECTORIES.filter((path) => existsSync(path)).flatMap((path) =>
    lstatSync(path).isSymbolicLink()
      ? ["--symlink", readlinkSync(path), path]
      : ["--ro-bind", path, path],
  );
}

export function systemSettings(): string[] {
  const names = [
    ...readdirSync("/etc").filter((name) => SHARED_SETTINGS.test(name)),
    ...CERTIFICATES,
  ];
  // Made here because bubblewrap would make them private to its own user.
  const parents = ["/etc", "/etc/ssl", "/etc/pki", "/etc/pki/tls"].flatMap((path) => [
    "--dir",
    path,
  ]);
  const paths = names.map((name) => join("/etc", name)).filter((path) => existsSync(path));
  return [...parents, ...paths.flatMap((path) => ["--ro-bind", path, path])];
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
