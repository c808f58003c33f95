// Optional peers accept any version, so that none can block an install. They are checked on use.
import { UnsupportedFeatureError } from "./errors.js";

const MISSING = /MODULE_NOT_FOUND$|^ERR_PACKAGE_PATH_NOT_EXPORTED$/;

/** Loads an optional peer dependency. `install` is what follows `npm install` if it is missing. */
export async function importPeer<Module>(
  install: string,
  load: () => Promise<Module>,
): Promise<Module> {
  try {
    return await load();
  } catch (error) {
    if (!MISSING.test(String((error as { code?: unknown } | undefined)?.code))) throw error;
    throw new UnsupportedFeatureError(
      `A package that this needs is not installed, or is too old. Run: npm install ${install}`,
    );
  }
}

/**
 * Loads a peer whose CommonJS dependencies `require` Node's own modules. An ESM bundle has no
 * `require` and looks for a global one, so this defines one while `load` runs.
 */
export async function lendingRequire<Module>(load: () => Promise<Module>): Promise<Module> {
  if ("require" in globalThis) return load();
  const builtin = (name: string): object => {
    const found = process.getBuiltinModule(name);
    if (found) return found;
    throw new Error(`Cannot require "${name}" from an ES module.`);
  };
  Object.assign(globalThis, { require: builtin });
  return load().finally(() => Reflect.deleteProperty(globalThis, "require"));
}

/** Refuses a peer that is older than `least`. `load` imports its `package.json`. */
export async function requireVersion(
  install: string,
  least: string,
  load: () => Promise<{ default: { name: string; version: string } }>,
): Promise<void> {
  const { name, version } = (await importPeer(install, load)).default;
  if (version.localeCompare(least, "en", { numeric: true }) >= 0) return;
  throw new UnsupportedFeatureError(
    `${name} ${version} is installed, and this needs ${least} or later. Run: npm install ${install}`,
  );
}
