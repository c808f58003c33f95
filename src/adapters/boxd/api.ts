// The SDK's namespaces build requests and read replies. Our own connections carry them.
import { once } from "node:events";
import type * as Sdk from "@boxd-sh/sdk";
import type * as Definitions from "@boxd-sh/sdk/definitions";
import type * as z from "zod";
import {
  type Call,
  importPeer,
  lendingRequire,
  parseReply,
  refused,
  unconfirmed,
} from "../../adapter.js";
import { Key, wantsToken } from "./keys.js";
import { Links } from "./link.js";
import { type Method, Rpc, type RpcOptions } from "./rpc.js";
import { accountSchema } from "./wire.js";

const SDK_VERSION = "0.3.7";
const SDK_PACKAGE = `@boxd-sh/sdk@${SDK_VERSION}`;

/** The SDK, as one request sees it. */
export type Namespaces = Pick<Sdk.Boxd, "account" | "orgs" | "machines" | "snapshots" | "disks">;

type Work<Result> = (sdk: Namespaces) => Promise<Result>;
/** What the namespaces are built on. It is not public, which is why the SDK's version is pinned. */
type Transport = ConstructorParameters<typeof Sdk.Machines>[0];
type ExecMethod = Method<Definitions.ExecChunk, Definitions.ExecChunk>;
export type ExecRpc = Rpc<Definitions.ExecChunk, Definitions.ExecChunk>;

/** The SDK exports no method definitions, so this captures one from a call on a fake transport. */
function execMethodOf({ Machines }: typeof Sdk): Promise<ExecMethod> {
  return new Promise((resolve) => {
    const duplex = (method: ExecMethod): never => {
      resolve(method);
      throw new Error("Only the definition was wanted.");
    };
    const onlooker = { supportsInteractiveExec: true, duplex } as unknown as Transport;
    new Machines(onlooker).streamExec("", { command: "" });
  });
}

/** One client of boxd. Each RPC is sent once, bounded in time and ended by its signal. */
export class Api {
  readonly #sdk: typeof Sdk;
  readonly #exec: ExecMethod;
  readonly #key: Key;
  readonly #links: Links;
  #closed = false;

  /** Dials nothing yet. */
  static async load(apiKey: string, endpoint: URL): Promise<Api> {
    const sdk = await importPeer(SDK_PACKAGE, () => lendingRequire(() => import("@boxd-sh/sdk")));
    const installed: string = sdk.VERSION;
    if (installed === SDK_VERSION) return new Api(sdk, await execMethodOf(sdk), apiKey, endpoint);
    throw refused(
      "UNSUPPORTED",
      `@boxd-sh/sdk ${installed} is installed, and the adapter needs ${SDK_VERSION}. Run: npm install --save-exact ${SDK_PACKAGE}`,
    );
  }

  private constructor(sdk: typeof Sdk, exec: ExecMethod, apiKey: string, endpoint: URL) {
    this.#sdk = sdk;
    this.#exec = exec;
    this.#key = new Key(apiKey, endpoint);
    this.#links = new Links(endpoint);
  }

  /** The first call, which settles how the key is sent from then on. */
  signIn(call: Call): Promise<z.output<typeof accountSchema>> {
    const ask = (): Promise<z.output<typeof accountSchema>> =>
      this.read("check the API key", accountSchema, call, ({ account }) => account.get());
    return ask().catch(async (error: unknown) => {
      if (!wantsToken(error)) throw error;
      await this.#key.exchange(call);
      return ask();
    });
  }

  /** `what` completes "boxd refused to …". */
  send<Result>(what: string, call: Call, work: Work<Result>): Promise<Result> {
    const { AccountNamespace, Orgs, Machines, Snapshots, Disks, NotFoundError } = this.#sdk;
    const transport = this.#transport({ what, call });
    return work({
      account: new AccountNamespace(transport),
      orgs: new Orgs(transport),
      machines: new Machines(transport),
      snapshots: new Snapshots(transport),
      disks: new Disks(transport),
    }).catch((error: unknown) => {
      // The SDK throws its own NotFoundError for an empty reply.
      throw error instanceof NotFoundError ? refused("NOT_FOUND", error.message) : error;
    });
  }

  /** Like `send`, for a reply whose contents are used. */
  async read<Reply>(
    what: string,
    schema: z.ZodType<Reply>,
    call: Call,
    work: Work<unknown>,
  ): Promise<Reply> {
    return parseReply(schema, await this.send(what, call, work), `the request to ${what}`);
  }

  /** Starts a command under `/bin/sh`. Write `chunk`s to the call to feed its stdin. */
  exec(vmId: string, command: string, options: RpcOptions): ExecRpc {
    const rpc = this.#start(this.#exec, options);
    rpc.write(this.chunk({ vmId, command }));
    return rpc;
  }

  chunk(fields: Partial<Definitions.ExecChunk>): Definitions.ExecChunk {
    return this.#exec.requestType.fromPartial(fields);
  }

  close(): void {
    this.#closed = true;
    this.#key.close();
    this.#links.close();
  }

  #start<Request, Reply>(method: Method<Request, Reply>, options: RpcOptions): Rpc<Request, Reply> {
    options.call.signal.throwIfAborted();
    if (this.#closed) throw refused("CLIENT_CLOSED", "The connection to boxd is closed.");
    const headers = this.#key.bearer(options.call).then((bearer) => ({
      authorization: `Bearer ${bearer}`,
      "x-boxd-ts-sdk-version": SDK_VERSION,
    }));
    return new Rpc(this.#links, headers, method, options);
  }

  #transport(options: RpcOptions): Transport {
    const onlyReply = <Request, Reply>(rpc: Rpc<Request, Reply>): Promise<Reply> =>
      new Promise((resolve, reject) => {
        let reply: Reply | undefined;
        rpc.on("data", (message: Reply) => (reply = message)).on("error", reject);
        rpc.on("end", () =>
          reply
            ? resolve(reply)
            : reject(unconfirmed(`boxd sent no reply, asked to ${options.what}.`)),
        );
      });
    return {
      supportsInteractiveExec: false,
      consoleOrigin: () => Promise.resolve(""),
      close() {},
      duplex() {
        throw new Error("Commands go through Api.exec.");
      },
      unary: async (method, request) => onlyReply(this.#start(method, options).end(request)),
      serverStream: (method, request) => {
        const rpc = this.#start(method, options).end(request);
        return Object.assign(rpc, { cancel: () => void rpc.destroy() });
      },
      clientStream: (method, callback) => {
        const rpc = this.#start(method, options);
        const over = onlyReply(rpc).then(
          (reply) => callback(null, reply),
          (error: unknown) => callback(error, undefined as never),
        );
        const drained = async (): Promise<void> => {
          if (rpc.writableNeedDrain) await Promise.race([once(rpc, "drain").catch(() => {}), over]);
        };
        return Object.assign(rpc, { cancel: () => void rpc.destroy(), drained });
      },
    };
  }
}
