import { type Call, type Preview, refused } from "../../adapter.js";
import type { BoatApi } from "./api.js";

const COOKIE = "_port_auth=";

/** Hosts a port. Asking again gives the same route, and Boat has no call that removes one. */
export async function preview(
  api: BoatApi,
  { id, port, access }: { id: string; port: number; access: Preview["access"] },
  call: Call,
): Promise<Preview> {
  const url = await api.host(id, port, access === "public", call);
  if (access === "public") return { access, url };

  const bare = new URL(url);
  if (!bare.searchParams.has("_token")) {
    throw refused(
      "CONFLICT",
      `Port ${port} of sandbox ${id} is already public, and Boat did not protect it again. Use another port.`,
    );
  }
  // The token is only exchanged for a cookie and a redirect, so fetch the cookie for clients that
  // have no cookie jar.
  const { headers } = await api.visit(url, { what: "Boat's preview sign-in", method: "GET" }, call);
  const cookie = [headers["set-cookie"] ?? []].flat().find((line) => line.startsWith(COOKIE));
  if (!cookie) return { access, url };
  bare.searchParams.delete("_token");
  return { access, url: bare.href, headers: { cookie: cookie.replace(/;.*/s, "") } };
}
