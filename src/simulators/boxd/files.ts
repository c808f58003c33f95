import type { Machine } from "../../host/index.js";
import { entriesOf, fileCall, pathIn, startFileCall } from "./agent.js";
import type { Cloud } from "./cloud.js";
import { Status } from "./protocol.js";

const ENTRIES_PER_FRAME = 1000;

const octal = (mode: number | undefined): string => mode?.toString(8) ?? "";
const flag = (set: boolean): string => (set ? "yes" : "");

/** Every one of these wakes a sleeping machine. */
export function serveFiles({ rpc, fleet }: Cloud): void {
  async function locate(request: { vmId: string; path: Uint8Array }): Promise<[Machine, string]> {
    const guest = await fleet.get(request.vmId).reach();
    return [guest, pathIn(guest, request.path)];
  }

  rpc.stream("fsRead", "download", async function* (request, { onCancel }) {
    const [guest, path] = await locate(request);
    const [entry] = await fileCall(guest, "stat", path);
    const range = [String(request.offset), String(request.length ?? "")];
    const { child, succeeded } = await startFileCall(guest, "read", path, ...range);
    child.stdin.end();
    onCancel(() => child.stdout.destroy());
    yield { entry };
    let bytesRead = 0;
    for await (const data of child.stdout as AsyncIterable<Uint8Array>) {
      bytesRead += data.length;
      yield { data };
    }
    await succeeded;
    yield { eof: true, bytesRead };
  });

  rpc.unary("fsWrite", "upload", async (first, { rest }) => {
    const [guest, path] = await locate(first);
    const call = await startFileCall(guest, "write", path, octal(first.mode));
    const { stdin } = call.child;
    let bytesWritten = 0;
    const write = (data: Uint8Array): Promise<unknown> => {
      bytesWritten += data.length;
      return new Promise((written) => stdin.write(data, written));
    };
    try {
      await write(first.data);
      for await (const { data } of rest) await write(data);
      if ((first.expectedSize ?? bytesWritten) !== bytesWritten)
        throw new Status("INVALID_ARGUMENT", "size mismatch", "size_mismatch");
    } catch (error) {
      // Killed before its input ends, so that it does not store a partial file as complete.
      call.child.kill("SIGTERM");
      call.child.stdout.resume();
      throw error;
    } finally {
      stdin.end();
    }
    const [entry] = await entriesOf(call);
    return { bytesWritten, entry };
  });

  rpc.unary("fsStat", "download", async (request) => {
    const [guest, path] = await locate(request);
    const [entry] = await fileCall(guest, "stat", path);
    return { entry };
  });

  // Uncapped, and in the directory's own order.
  rpc.stream("fsList", "download", async function* (request) {
    const [guest, path] = await locate(request);
    const entries = await fileCall(guest, "list", path);
    for (let start = 0; start < entries.length; start += ENTRIES_PER_FRAME)
      yield { entries: entries.slice(start, start + ENTRIES_PER_FRAME) };
  });

  rpc.unary("fsRealpath", "other", async (request) => {
    const [guest, path] = await locate(request);
    // The root resolves to itself in any guest, so this one need not start for it.
    if (path === "/") return { path: request.path };
    const [entry] = await fileCall(guest, "realpath", path);
    return { path: entry?.path };
  });

  rpc.unary("fsMkdir", "other", async (request) => {
    const [guest, path] = await locate(request);
    await fileCall(guest, "mkdir", path, octal(request.mode));
    return {};
  });

  rpc.unary("fsRemove", "other", async (request) => {
    const [guest, path] = await locate(request);
    await fileCall(guest, "remove", path, flag(request.recursive));
    return {};
  });

  rpc.unary("fsRename", "other", async ({ vmId, oldPath, newPath, noReplace }) => {
    const [guest, source] = await locate({ vmId, path: oldPath });
    await fileCall(guest, "rename", source, pathIn(guest, newPath), flag(noReplace));
    return {};
  });
}
