import { Daytona, type Sandbox } from "@daytona/sdk";
import { type Account, type Box, type Connection, IMAGE, REGION } from "./contender.js";

const WAIT_SECONDS = 300;

class SdkBox implements Box {
  constructor(readonly sandbox: Sandbox) {}

  async run(script: string): Promise<string> {
    return (await this.sandbox.process.executeCommand(script)).result;
  }

  /** Its own live output takes a session and several requests, so this is the harder one to beat. */
  runLive(script: string): Promise<string> {
    return this.run(script);
  }

  upload(path: string, bytes: Buffer): Promise<void> {
    return this.sandbox.fs.uploadFile(bytes, path);
  }

  download(path: string): Promise<Uint8Array> {
    return this.sandbox.fs.downloadFile(path);
  }

  /** Without `true` it does not wait for confirmation. */
  destroy(): Promise<void> {
    return this.sandbox.delete(WAIT_SECONDS, true);
  }
}

/** In its default mode, where the event socket ends each wait. */
export async function connect({ url, apiKey }: Account): Promise<Connection> {
  // Given no address, the SDK would call Daytona itself.
  if (new URL(url).hostname !== "127.0.0.1") throw new Error("Expected a loopback address.");
  const daytona = new Daytona({ apiUrl: url, apiKey, target: REGION });
  return {
    create: async () =>
      new SdkBox(await daytona.create({ snapshot: IMAGE }, { timeout: WAIT_SECONDS })),
    close: () => daytona[Symbol.asyncDispose](),
  };
}
