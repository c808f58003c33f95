// `forward` and `preview`.
import { type Command, InvalidArgumentError } from "commander";
import { connected, jsonOption } from "../options.js";
import { note, print } from "../output.js";
import { openSandbox, type Session, withSession } from "../session.js";

interface Route {
  readonly port: number;
  readonly localPort?: number;
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("A port is a number from 1 to 65535.");
}

function parseRoute(text: string, earlier: Route[] = []): Route[] {
  const at = text.indexOf(":");
  const port = parsePort(text.slice(at + 1));
  return [...earlier, at < 0 ? { port } : { port, localPort: parsePort(text.slice(0, at)) }];
}

function untilStopped({ invocation }: Session): Promise<void> {
  note("Press Ctrl-C to stop.");
  return invocation.serve();
}

export function addPorts(program: Command): void {
  connected(program, "forward <id>", "reach a sandbox's ports on this computer, until Ctrl-C")
    .argument("<ports...>", "PORT, on any free port here, or LOCAL:PORT", parseRoute)
    .addOption(jsonOption())
    .action((id: string, routes: Route[], _flags, command: Command) =>
      withSession(command, async (session) => {
        const box = await openSandbox(session, id);
        const open = [];
        // The forwards close with the client.
        for (const { port, localPort } of routes)
          open.push({ port, url: (await box.forwardPort(port, { localPort })).url });
        print(
          session.flags,
          open,
          open.map(({ url }) => [url]),
        );
        await untilStopped(session);
      }),
    );

  connected(program, "preview <id>", "print the provider's URL for a sandbox's port")
    .argument("<port>", "where the server listens", parsePort)
    .addOption(jsonOption())
    .action((id: string, port: number, _flags, command: Command) =>
      withSession(command, async (session) => {
        const box = await openSandbox(session, id);
        const preview = await box.preview(port, { signal: session.signal });
        const headers = Object.entries(preview.headers ?? {}).map((pair) => [pair.join(": ")]);
        print(session.flags, preview, [[preview.url], ...headers]);
        // A loopback address, as for a local sandbox, is served by this process, which must keep
        // running.
        const isOurs = new URL(preview.url).hostname === "127.0.0.1" && !session.flags.endpoint;
        if (isOurs) await untilStopped(session);
        else if (preview.access === "public") note("Anyone who has this address can reach it.");
      }),
    );
}
