import { isIP } from "node:net";
import * as z from "zod";
import { Refusal } from "../../kit/http.js";
import type { Egress } from "../sandbox.js";

const DOMAIN = /^(\*\.)?([a-z0-9-]+\.)*[a-z][a-z0-9-]*$/i;

function isRange(text: string): boolean {
  return isIP(text.replace(/\/\d{1,3}$/, "")) !== 0;
}

export const rulesShape = {
  allowOut: z.array(z.string().refine((text) => isRange(text) || DOMAIN.test(text))).optional(),
  denyOut: z.array(z.string().refine(isRange)).optional(),
};

/** The rules are checked and stored. Guests have no network, so there is no traffic to judge. */
export function egressOf({ allowOut, denyOut, allowInternetAccess }: Egress): Egress {
  if (allowOut?.some((text) => !isRange(text)) && !denyOut?.includes("0.0.0.0/0"))
    throw new Refusal(400, "Domains in allowOut need 0.0.0.0/0 in denyOut");
  return { allowOut, denyOut, allowInternetAccess };
}
