// Type-checks each ```ts sample in the manual as a module of its own, and follows relative links.
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

const FENCE = /^ *```(\w*).*\n([^]*?)^ *```$/gm;
const LINK = /\]\(([^\s)]+)[^)]*\)|\b(?:src|srcset|href)="([^"]+)"|^\[[^\]]+\]: (\S+)/gm;

/** What a sample may use without declaring it. */
const GIVEN = `
declare const client: import("beachside").BeachsideClient;
declare const box: import("beachside").SandboxHandle;
declare const apiKey: string;
`;

const pages = [
  ...readdirSync("."),
  ...readdirSync("docs", { recursive: true, encoding: "utf8" }).map((path) => join("docs", path)),
].filter((path) => path.endsWith(".md"));

const read = (page: string): string => readFileSync(page, "utf8");
const proseOf = (page: string): string => read(page).replace(FENCE, "");

/** As GitHub makes them. */
function anchorsOf(page: string): string[] {
  return Array.from(proseOf(page).matchAll(/^#+ (.+)/gm), ([, heading = ""]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );
}

function brokenLinks(page: string): string[] {
  const prose = proseOf(page).replace(/`[^`\n]*`/g, "");
  return Array.from(prose.matchAll(LINK), (match) => match.slice(1).join(""))
    .filter((link) => {
      if (URL.canParse(link)) return false;
      const [path, anchor] = decodeURI(link).split("#");
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(target)) return true;
      return anchor && target.endsWith(".md") && !anchorsOf(target).includes(anchor);
    })
    .map((link) => `${page}: the link to ${link} leads nowhere.`);
}

const samples = pages.flatMap((page) =>
  [...read(page).matchAll(FENCE)]
    .filter(([, language]) => language === "ts" || language === "typescript")
    .map(({ 2: code, index, input }) => {
      // Blank lines in place of the text above, so that errors carry the page's line numbers.
      const padding = "\n".repeat(input.slice(0, index).split("\n").length);
      return { page, module: padding + code };
    }),
);

function typeErrors(): string[] {
  // Inside the repository, so that samples find its packages.
  const folder = mkdtempSync(".samples-");
  try {
    samples.forEach(({ module }, index) => writeFileSync(join(folder, `${index}.mts`), module));
    writeFileSync(join(folder, "given.d.ts"), GIVEN);
    const compilerOptions = { noUnusedLocals: false };
    const config = {
      extends: "../tsconfig.json",
      compilerOptions,
      include: ["*", "../src/**/*.d.ts"],
    };
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
    const tsc = spawnSync("tsc", ["--project", folder], { encoding: "utf8" });
    if (tsc.error) throw tsc.error;
    if (tsc.status === 0) return [];
    const pageOf = (file: string): string => samples[parseInt(basename(file))]?.page ?? file;
    return [(tsc.stdout + tsc.stderr).replace(/\.samples-\w+\/\d+\.mts/g, pageOf)];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Nothing of ours is published under the name, so these would fetch someone else's package. */
function registryInstalls(page: string): string[] {
  const fetches =
    /(?:npm (?:install|i|add)(?: --?[\w-]+)*|npx(?: -\w)+|"-p",) "?beachside(?![\w./-])/g;
  return Array.from(read(page).matchAll(fetches), ([line]) => `${page}: \`${line}\` cannot work.`);
}

const problems = [
  ...pages.flatMap(brokenLinks),
  ...pages.flatMap(registryInstalls),
  ...typeErrors(),
];
for (const problem of problems) console.error(problem);
if (problems.length > 0) process.exitCode = 1;
else console.log(`Checked the links and ${samples.length} samples of ${pages.length} pages.`);
