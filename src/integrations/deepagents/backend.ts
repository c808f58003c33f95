import type {
  BaseSandbox,
  DeleteResult,
  ExecuteResponse,
  FileDownloadResponse,
  FileOperationError,
  FileUploadResponse,
  GlobResult,
  GrepResult,
  LsResult,
  ReadResult,
} from "deepagents";
import PQueue from "p-queue";
import * as z from "zod";
import type { SandboxHandle } from "../../api/sandbox/handle.js";
import { BeachsideError } from "../../contract/errors.js";
import type { ExecOutput } from "../../contract/output.js";
import { parse } from "../../contract/parse.js";
import { importPeer, requireVersion } from "../../contract/peers.js";
import { cwd, REPLACE } from "../files.js";
import { deadlineSeconds, MOST_OUTPUT_BYTES, shellCommand } from "../shell.js";
import { grep } from "./grep.js";
import { Paths } from "./paths.js";

/** The options of `sandboxBackend()`. */
export interface SandboxBackendOptions {
  /** Where commands, relative paths and searches start. It must exist. Default: the home. */
  cwd?: string | undefined;
  /** A command is killed after this long, and the model is told so. Default 300. */
  deadlineSeconds?: number | undefined;
}

const backendOptions = z.strictObject({ cwd, deadlineSeconds });

/** What `timeout(1)` exits with. */
const TIMED_OUT = 124;
const CONCURRENT_TRANSFERS = 4;

const FILE_ERRORS: Readonly<Record<string, FileOperationError>> = {
  ENOENT: "file_not_found",
  EISDIR: "is_directory",
  EACCES: "permission_denied",
  EPERM: "permission_denied",
  EROFS: "permission_denied",
};

/** Rethrows what is no fault of the path, such as a full disk or a sandbox that has stopped. */
function fileError(error: unknown): FileOperationError {
  if (!(error instanceof BeachsideError)) throw error;
  const known = FILE_ERRORS[error.reason ?? ""];
  if (known) return known;
  if (error.code === "INVALID_ARGUMENT") return "invalid_path";
  throw error;
}

function transferEach<Item, Result>(
  items: readonly Item[],
  transfer: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const queue = new PQueue({ concurrency: CONCURRENT_TRANSFERS });
  return queue.addAll(items.map((item) => () => transfer(item))).finally(() => queue.clear());
}

function isTimeout(error: unknown): error is BeachsideError & { output: ExecOutput } {
  return error instanceof BeachsideError && error.code === "TIMEOUT" && error.output !== undefined;
}

function response(result: ExecOutput): ExecuteResponse {
  const { exitCode, truncated } = result;
  return { output: result.stdoutText() + result.stderrText(), exitCode, truncated };
}

/**
 * A running sandbox as a deepagents backend. You still own the sandbox, and destroy it.
 *
 * @example
 * const agent = createDeepAgent({ model, backend: await sandboxBackend(box) });
 */
export async function sandboxBackend(
  box: SandboxHandle,
  options: SandboxBackendOptions = {},
): Promise<BaseSandbox & { readonly isRunning: boolean }> {
  const { cwd, deadlineSeconds } = parse(backendOptions, options, "options");
  await requireVersion(
    "deepagents@latest",
    "1.16.2",
    () => import("deepagents/package.json", { with: { type: "json" } }),
  );
  const deepagents = await importPeer("deepagents", () => import("deepagents"));
  const resolve = async (cwd: string | undefined): Promise<string> =>
    (await box.exec({ command: ["pwd"], cwd })).stdoutText().replace(/\n$/, "");
  const home = await resolve(undefined);
  const paths = new Paths(home, cwd === undefined ? home : await resolve(cwd));

  // Declared here because its base class is an optional peer, loaded only now.
  class BeachsideSandbox extends deepagents.BaseSandbox {
    readonly id = box.id;

    /** As last seen. Reading it sends no request. */
    get isRunning(): boolean {
      return box.state === "running";
    }

    async execute(line: string): Promise<ExecuteResponse> {
      const command = shellCommand(line, { mergeStderr: true });
      const input = { command, cwd, deadlineSeconds, maxOutputBytes: MOST_OUTPUT_BYTES };
      try {
        return response(await box.exec(input, { check: false }));
      } catch (error) {
        if (!isTimeout(error)) throw error;
        const output = `${response(error.output).output}\n[Killed after ${deadlineSeconds} seconds]`;
        return { output, exitCode: TIMED_OUT, truncated: true };
      }
    }

    uploadFiles(files: [string, Uint8Array][]): Promise<FileUploadResponse[]> {
      return transferEach(files, ([path, bytes]) =>
        box.writeFile(paths.locate(path), bytes, REPLACE).then(
          () => ({ path, error: null }),
          (error: unknown) => ({ path, error: fileError(error) }),
        ),
      );
    }

    downloadFiles(wanted: string[]): Promise<FileDownloadResponse[]> {
      return transferEach(wanted, (path) =>
        box.readFile(paths.locate(path)).then(
          (content) => ({ path, content, error: null }),
          (error: unknown) => ({ path, content: null, error: fileError(error) }),
        ),
      );
    }

    override read(path: string, offset?: number, limit?: number): Promise<ReadResult> {
      return super.read(paths.locate(path), offset, limit);
    }

    override delete(path: string): Promise<DeleteResult> {
      return super.delete(paths.locate(path));
    }

    override async ls(path: string): Promise<LsResult> {
      const root = paths.locate(path);
      const { files = [], ...result } = await super.ls(root);
      return { ...result, files: paths.withoutRecords(files, root) };
    }

    override async glob(pattern: string, path = "/"): Promise<GlobResult> {
      const root = paths.searchRoot(path);
      const { files = [], ...result } = await super.glob(pattern, root);
      return { ...result, files: paths.withoutRecords(files, root) };
    }

    override async grep(
      pattern: string,
      path = "/",
      glob: string | null = null,
      maxCount: number | null = null,
    ): Promise<GrepResult> {
      const where = { root: paths.searchRoot(path), skip: paths.records };
      try {
        return await grep(box, { ...where, pattern, glob, maxCount, deadlineSeconds });
      } catch (error) {
        if (!isTimeout(error)) throw error;
        return { error: `The search took over ${deadlineSeconds} seconds. Narrow its path.` };
      }
    }
  }
  return new BeachsideSandbox();
}
