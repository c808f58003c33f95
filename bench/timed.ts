/** How long the work took, in milliseconds. Its result is checked outside that time. */
export async function timed<T>(
  work: () => Promise<T>,
  check: (result: T) => unknown = () => {},
): Promise<number> {
  const began = performance.now();
  const result = await work();
  const ms = performance.now() - began;
  await check(result);
  return ms;
}
