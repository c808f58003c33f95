// What goes in `authorization`: the key or, on a cluster that takes no raw keys, a token for it.
import { isIP } from "node:net";
import * as z from "zod";
import { AdapterError, type Call, failureOf, isOk, openHttp, readJson } from "../../adapter.js";
import { isRefusal, unsent } from "./errors.js";

const RENEW_BEFORE_SECONDS = 300;
const tokenSchema = z.object({ token: z.string().min(1), expires_at: z.number() });

export function wantsToken(error: unknown): boolean {
  return (
    isRefusal(error, "UNAUTHENTICATED") &&
    /: invalid token|accepted over TLS only/.test(error.message)
  );
}

function exchangeUrl({ origin, hostname }: URL): string {
  const servesBoth = isIP(hostname) > 0 || /^(\[|localhost$|app\.)/.test(hostname);
  return `${servesBoth ? origin : `https://app.${hostname}`}/api/v1/auth/token`;
}

export class Key {
  readonly #apiKey: string;
  readonly #endpoint: URL;
  readonly #closed = new AbortController();
  #token: z.output<typeof tokenSchema> | undefined;
  #exchanging: Promise<string> | undefined;

  constructor(apiKey: string, endpoint: URL) {
    this.#apiKey = apiKey;
    this.#endpoint = endpoint;
  }

  async bearer(call: Call): Promise<string> {
    if (!this.#token) return this.#apiKey;
    const { token, expires_at: expiry } = this.#token;
    return Date.now() / 1000 < expiry - RENEW_BEFORE_SECONDS ? token : this.exchange(call);
  }

  /** From now on, tokens are sent. Calls share one exchange, which boxd limits the rate of. */
  exchange(call: Call): Promise<string> {
    return (this.#exchanging ??= this.#fetchToken({ ...call, signal: this.#closed.signal }).finally(
      () => (this.#exchanging = undefined),
    ));
  }

  close(): void {
    this.#closed.abort();
  }

  async #fetchToken(call: Call): Promise<string> {
    const http = await openHttp();
    try {
      const body = { json: { api_key: this.#apiKey } };
      const url = exchangeUrl(this.#endpoint);
      const reply = await http.send(
        { what: "boxd's key exchange", method: "POST", url, body },
        call,
      );
      if (!isOk(reply)) throw failureOf(reply, "Check the API key.");
      this.#token = readJson(reply, tokenSchema);
      return this.#token.token;
    } catch (error) {
      // The RPC that waited for the token has not been sent, however the exchange failed.
      if (!(error instanceof AdapterError) || error.effect === "none") throw error;
      throw unsent("use the API key", error.message);
    } finally {
      await http.close();
    }
  }
}
