import { BlockList, isIPv4 } from "node:net";
import type * as Sdk from "@boxd-sh/sdk";
import type * as z from "zod";
import type { Call } from "../../contract/call.js";
import { UnsupportedFeatureError } from "../../contract/errors.js";
import { importPeer } from "../../contract/peers.js";
import { parseReply, refused, unconfirmed } from "../../contract/results.js";
import { channelOf, scopeChannel } from "./channel.js";
import { classify } from "./errors.js";
import { accountSchema } from "./wire.js";

const SDK_VERSION = "0.3.7";
const SDK_PACKAGE = `@boxd-sh/sdk@${SDK_VERSION}`;

/** The SDK, as one request sees it. */
export type Namespaces = Pick<Sdk.Boxd, "account" | "orgs" | "machines" | "snapshots" | "disks">;

type Work<Result> = (sdk: Namespaces) => Promise<Result>;

/** One connection to boxd. Each request is sent once, bounded in time and ended by its signal. */
export class Api {
  readonly #sdk: typeof Sdk;
  readonly #client: Sdk.Boxd;
  readonly #requests = new Set<AbortController>();
  #closed = false;

  /** Dials nothing yet. */
  static async load(apiKey: string, endpoint: URL, { requestSeconds }: Call): Promise<Api> {
    refuseProxiedPlaintext(endpoint);
    const sdk = await importPeer(SDK_PACKAGE, () => import("@boxd-sh/sdk"));
    const installed: string = sdk.VERSION;
    if (installed !== SDK_VERSION) {
      throw new UnsupportedFeatureError(
        `@boxd-sh/sdk ${installed} is installed, and the adapter needs ${SDK_VERSION}. Run: npm install --save-exact ${SDK_PACKAGE}`,
      );
    }
    // Each of these, if left out, is taken from the environment or makes the SDK resend.
    const client = new sdk.Boxd({
      apiKey,
      baseURL: withPort(endpoint),
      region: "",
      maxRetries: 0,
      timeout: requestSeconds * 1000,
    });
    return new Api(sdk, client);
  }

  private constructor(sdk: typeof Sdk, client: Sdk.Boxd) {
    this.#sdk = sdk;
    this.#client = client;
  }

  /** The first call. Made on the client itself, it settles how the key is sent from then on. */
  signIn(call: Call): Promise<z.output<typeof accountSchema>> {
    return this.read("check the API key", accountSchema, call, () => this.#client.account.get());
  }

  /** `what` completes "boxd refused to …". `extraSeconds` is how long the work may rightly take. */
  async send<Result>(
    what: string,
    { signal, requestSeconds }: Call,
    work: Work<Result>,
    extraSeconds = 0,
  ): Promise<Result> {
    signal.throwIfAborted();
    // The SDK would dial again.
    if (this.#closed) throw refused("CLIENT_CLOSED", "The connection to boxd is closed.");
    const request = new AbortController();
    this.#requests.add(request);
    const seconds = requestSeconds + extraSeconds;
    const timer = setTimeout(
      () =>
        request.abort(unconfirmed(`boxd did not answer within ${seconds} s, asked to ${what}.`)),
      seconds * 1000,
    );
    const forward = (): void => request.abort(signal.reason);
    signal.addEventListener("abort", forward);
    try {
      return await new Promise<Result>((resolve, reject) => {
        request.signal.addEventListener("abort", () => reject(request.signal.reason));
        work(this.#namespaces(request.signal, () => timer.refresh())).then(resolve, reject);
      });
    } catch (error) {
      request.abort();
      throw classify(error, what);
    } finally {
      clearTimeout(timer);
      this.#requests.delete(request);
      signal.removeEventListener("abort", forward);
    }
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

  close(): Promise<void> {
    this.#closed = true;
    for (const request of this.#requests) request.abort();
    return this.#client.close();
  }

  #namespaces(signal: AbortSignal, onProgress: () => void): Namespaces {
    const { AccountNamespace, Orgs, Machines, Snapshots, Disks } = this.#sdk;
    const channel = scopeChannel(channelOf(this.#client), signal, onProgress);
    return {
      account: new AccountNamespace(channel),
      orgs: new Orgs(channel),
      machines: new Machines(channel),
      snapshots: new Snapshots(channel),
      disks: new Disks(channel),
    };
  }
}

/** A URL drops its scheme's usual port, and the SDK would then assume 9443. */
function withPort({ protocol, hostname, port }: URL): string {
  return `${protocol}//${hostname}:${port || (protocol === "https:" ? 443 : 80)}`;
}

/** grpc-js sends even loopback calls through a proxy, which would then see the key in the clear. */
function refuseProxiedPlaintext({ protocol, hostname }: URL): void {
  const { env } = process;
  const proxy = ["grpc_proxy", "https_proxy", "http_proxy"].find((name) => env[name]);
  if (protocol !== "http:" || !proxy) return;
  const exemptions = (env.no_grpc_proxy || env.no_proxy)?.split(",") ?? [];
  if (exemptions.some((entry) => exempts(entry, hostname))) return;
  throw refused(
    "INVALID_ARGUMENT",
    `${proxy} is set, so gRPC would send the API key to that proxy without TLS. Set no_grpc_proxy=${hostname}.`,
  );
}

function exempts(entry: string, hostname: string): boolean {
  const [, address = "", bits = ""] = /^(.*)\/([12]?\d|3[012])$/.exec(entry) ?? [];
  if (!isIPv4(address)) return hostname.endsWith(entry);
  const range = new BlockList();
  range.addSubnet(address, Number(bits));
  return range.check(hostname);
}
