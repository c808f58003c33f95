import { WaitAbortedError } from "../../contract/errors.js";

/** The AI SDK knows a cancellation by the signal's own reason, so that is what it has to see. */
export function asAbortReason(error: unknown, signal: AbortSignal | undefined): unknown {
  return error instanceof WaitAbortedError && signal?.aborted ? signal.reason : error;
}

/** Makes a call reject with the reason of its `abortSignal`. */
export function abortable<Options extends { abortSignal?: AbortSignal }, Result>(
  call: (options: Options) => Promise<Result>,
): (options: Options) => Promise<Result> {
  return async (options) => {
    options.abortSignal?.throwIfAborted();
    try {
      return await call(options);
    } catch (error) {
      throw asAbortReason(error, options.abortSignal);
    }
  };
}
