import type { Guest } from "../../contract/guest.js";
import { createGuest } from "../guest/index.js";
import type { Connection } from "./connection.js";
import type { MachineRecord } from "./machines.js";
import { transportTo } from "./transport.js";

export function guestOf(connection: Connection, machine: MachineRecord): Guest {
  return createGuest(transportTo(connection, machine));
}
