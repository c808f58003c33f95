// Gets a call's bytes to the helper by the quickest way that the transport has.
import type { Call } from "../../contract/call.js";
import { BeachsideError } from "../../contract/errors.js";
import { unconfirmed } from "../../contract/results.js";
import { errorFor, NoPythonError } from "../failures.js";
import type { Link, Reply, Request } from "../link.js";
import { MiB, pieceBytes, scratchPath, tidy } from "../script.js";

/** The largest body that may share a channel with keystrokes without noticeably delaying them. */
export const SMALL_BYTES = 256 * 1024;
/** With the helper's code and as base64, this fits the shortest script that a provider may take. */
const SCRIPT_BYTES = 32 * 1024;
const HOLD_SECONDS = 10;

/**
 * Whether bytes go in the channel's frames. Without a fast channel they go by the provider's
 * upload.
 */
const hasPipe = (link: Link): boolean => link.hasChannel && !link.transport.downloadRange;

export const uploadPieceBytes = (link: Link): number =>
  hasPipe(link) ? MiB : Math.min(pieceBytes(link.transport), 8 * MiB);

/**
 * Removes a failed upload, and says whether the disk was full. The guest is asked because providers
 * report that in different ways.
 */
async function clearAway(link: Link, parcel: [string, number], call: Call): Promise<boolean> {
  const reason: unknown = call.signal.reason;
  if (reason instanceof BeachsideError && reason.code === "CLIENT_CLOSED") return false;
  const signal = call.signal.aborted ? AbortSignal.timeout(HOLD_SECONDS * 1000) : call.signal;
  const request = { name: "uploads.refuse", args: { parcel }, hasShellPath: true };
  return link.ask(request, { ...call, signal }).then(
    ({ value }) => value === true,
    () => false,
  );
}

export async function deliver(link: Link, request: Request, call: Call): Promise<void> {
  const { body, ...plain } = { holdSeconds: HOLD_SECONDS, ...request };
  const length = body?.length ?? 0;
  const fitsInFrame = hasPipe(link) || length <= (link.hasChannel ? SMALL_BYTES : SCRIPT_BYTES);
  if (!body || fitsInFrame || length > pieceBytes(link.transport) || link.lacksPython) {
    await link.ask({ ...plain, body, bulk: length > SMALL_BYTES, isPrivate: length > 0 }, call);
    return;
  }

  // The call goes at the same time as the upload, and waits in the sandbox for all of its bytes.
  const parcel: [string, number] = [scratchPath(), length];
  const ask = (): Promise<Reply> => link.ask({ ...plain, args: { ...plain.args, parcel } }, call);
  const uploaded = link.transport.upload(parcel[0], body, call).catch(async (error: unknown) => {
    const isFull = await clearAway(link, parcel, call);
    throw isFull ? errorFor({ reason: "ENOSPC" }, request.explain) : error;
  });
  const [upload, first] = await Promise.allSettled([uploaded, ask()]);
  if (first.status === "fulfilled" && first.value.value !== "late") return;
  if (first.status === "rejected") {
    if (first.reason instanceof NoPythonError)
      await tidy(link.transport, `rm -f ${parcel[0]}`, call);
    else if (upload.status === "fulfilled") await clearAway(link, parcel, call);
    throw first.reason;
  }
  if (upload.status === "rejected") throw upload.reason;
  if ((await ask()).value === "late") throw unconfirmed("An upload to the sandbox went missing.");
}
