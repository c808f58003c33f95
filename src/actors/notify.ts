/** Calls an application's listener. Whatever it throws or rejects with harms nothing else. */
export function notify<Value>(listener: (value: Value) => unknown, value: Value): void {
  try {
    const result = listener(value);
    if (result instanceof Promise) result.catch(warn);
  } catch (error) {
    warn(error);
  }
}

function warn(error: unknown): void {
  const text = error instanceof Error ? error.message : String(error);
  process.emitWarning(`A listener threw: ${text}`, "BeachsideWarning");
}

export function ignore(): undefined {
  return undefined;
}
