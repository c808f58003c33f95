import type { McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";
import { parse } from "../../contract/parse.js";
import { REPLACE } from "../files.js";
import type { OwnSandboxes } from "./own-sandboxes.js";
import { filePage, listing, say } from "./replies.js";
import { DESTROYS, handler, READS, sandbox } from "./tool.js";

const path = z.string().describe("Absolute, or relative to the home directory. ~ is not expanded.");
const encoding = z
  .enum(["utf8", "base64"])
  .default("utf8")
  .describe("Use base64 for a file that is not UTF-8 text.");
const base64 = z
  .string()
  .transform((text) => text.replaceAll(/\s/g, ""))
  .pipe(z.base64());

export function registerFileTools(server: McpServer, sandboxes: OwnSandboxes): void {
  server.registerTool(
    "read_file",
    {
      description:
        "Reads up to 32 KiB of a file in a sandbox. If there is more, a note gives the next offset. " +
        "To search a large file or see its end, use run_command with grep or tail.",
      inputSchema: z.strictObject({
        sandbox,
        path,
        offset: z.int().min(0).default(0).describe("How many bytes to skip."),
        encoding,
      }),
      annotations: READS,
    },
    handler(async ({ sandbox, ...page }, signal) =>
      filePage(await sandboxes.get(sandbox), page, signal),
    ),
  );

  server.registerTool(
    "write_file",
    {
      description:
        "Writes a whole file in a sandbox. It replaces an existing file and makes missing directories.",
      inputSchema: z.strictObject({
        sandbox,
        path,
        content: z.string().describe("All that the file will hold."),
        encoding,
      }),
      annotations: DESTROYS,
    },
    handler(async ({ sandbox, path, content, encoding }, signal) => {
      const text = encoding === "base64" ? parse(base64, content, "content") : content;
      const bytes = Buffer.from(text, encoding);
      await (await sandboxes.get(sandbox)).writeFile(path, bytes, { ...REPLACE, signal });
      return say(`Wrote ${bytes.length} bytes to ${path}`);
    }),
  );

  server.registerTool(
    "edit_file",
    {
      description:
        "Replaces exact text in a file, and keeps every other byte. It fails, changing nothing, if " +
        "the text is not there, or is there more than once and `all` is not set.",
      inputSchema: z.strictObject({
        sandbox,
        path,
        find: z
          .string()
          .describe("The text as it is in the file, with enough around it to be unique."),
        replace: z.string().describe("What to put in its place."),
        all: z.boolean().default(false).describe("Replace every match."),
      }),
      annotations: { destructiveHint: true, openWorldHint: false },
    },
    handler(async ({ sandbox, path, ...edit }, signal) => {
      await (await sandboxes.get(sandbox)).editFile(path, edit, { signal });
      return say(`Edited ${path}`);
    }),
  );

  server.registerTool(
    "list_files",
    {
      description:
        "Lists one directory in a sandbox, a name a line. Directories end in / and symbolic links in @.",
      inputSchema: z.strictObject({ sandbox, path: path.default(".") }),
      annotations: READS,
    },
    handler(async ({ sandbox, path }, signal) =>
      listing((await (await sandboxes.get(sandbox)).readDirectory(path, { signal })).entries),
    ),
  );
}
