// The calls that both libraries have, so that each job is written once.

export interface Account {
  readonly cloud: "daytona" | "e2b";
  readonly url: string;
  readonly apiKey: string;
}

export interface Box {
  /** Runs a line of shell and gives what it printed. */
  run(script: string): Promise<string>;
  /** The same, from the output as it comes, where the library can do that as quickly. */
  runLive(script: string): Promise<string>;
  upload(path: string, bytes: Buffer): Promise<void>;
  download(path: string): Promise<Uint8Array>;
  /** Resolves once the provider says that it is gone. */
  destroy(): Promise<void>;
}

export interface Connection {
  /** Resolves once it runs. */
  create(): Promise<Box>;
  close(): Promise<void>;
}

export interface Contender {
  connect(account: Account): Promise<Connection>;
}

export type Name = "beachside" | "sdk";

/** What the simulator adds to each request, and takes over each transition. */
export const PACE = { latencyMs: 20, transitionMs: 350 };
export const IMAGE = "daytona-small";
export const REGION = "us";
export const FILE_BYTES = 16 * 1024 * 1024;
