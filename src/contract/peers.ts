import { UnsupportedFeatureError } from "./errors.js";

/** Loads an optional peer dependency. `install` is what follows `npm install` if it is missing. */
export async function importPeer<Module>(
  install: string,
  load: () => Promise<Module>,
): Promise<Module> {
  try {
    return await load();
  } catch (error) {
    if (!String((error as { code?: unknown } | undefined)?.code).endsWith("MODULE_NOT_FOUND"))
      throw error;
    throw new UnsupportedFeatureError(
      `A package that this needs is not installed. Run: npm install ${install}`,
    );
  }
}
