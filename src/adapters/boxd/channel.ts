// The SDK's calls take no signal, share one deadline or have none, and outlive `close()`. Its
// namespaces are built on a small transport interface, though, whose streams can be cancelled. So
// each request gets namespaces of its own, over a transport that remembers what it opened.
import type * as Sdk from "@boxd-sh/sdk";

export type Channel = ConstructorParameters<typeof Sdk.Machines>[0];

/** The client's connection. The member is private, which is why the SDK's version is pinned. */
export function channelOf(client: Sdk.Boxd): Channel {
  return client.machines["transport"] as Channel;
}

/** Cancels calls of one method after `seconds`, for a request whose other calls must still have time. */
export function limitMethod(machines: Sdk.Machines, name: string, seconds: number): void {
  const channel = machines["transport"] as Channel;
  const unlimited = { ...channel };
  channel.unary = (method, request) => {
    if (method.name !== name) return unlimited.unary(method, request);
    const limit = AbortSignal.timeout(Math.min(Math.ceil(seconds * 1000), 2 ** 31 - 1));
    // The SDK never settles a call that was cancelled.
    return new Promise((resolve, reject) => {
      limit.addEventListener("abort", () => reject(limit.reason));
      scopeChannel(unlimited, limit, () => {})
        .unary(method, request)
        .then(resolve, reject);
    });
  };
}

/** A view of `shared` whose calls end when `signal` aborts. `onProgress` hears of file chunks. */
export function scopeChannel(
  shared: Channel,
  signal: AbortSignal,
  onProgress: () => void,
): Channel {
  function open<Stream extends { cancel?(): void }>(start: () => Stream): Stream {
    signal.throwIfAborted();
    const stream = start();
    signal.addEventListener("abort", () => stream.cancel?.());
    return stream;
  }
  return {
    supportsInteractiveExec: true,
    consoleOrigin: () => shared.consoleOrigin(),
    close() {},
    // On the wire a unary call is a client stream of one message, and only that can be cancelled.
    unary: (method, request) =>
      new Promise((resolve, reject) => {
        const stream = open(() =>
          shared.clientStream(method, (error, reply) => (error ? reject(error) : resolve(reply))),
        );
        stream.write(request);
        stream.end();
      }),
    duplex: (method) => open(() => shared.duplex(method)),
    serverStream(method, request) {
      const stream = open(() => shared.serverStream(method, request, { deadline: false }));
      stream.on("data", onProgress);
      return stream;
    },
    clientStream(method, callback) {
      const stream = open(() => shared.clientStream(method, callback));
      return { ...stream, drained: () => Promise.resolve(stream.drained?.()).then(onProgress) };
    },
  };
}
