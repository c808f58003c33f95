// The page's own copy of the history, which outlives the program that it came from.
/** @import { Update } from "../feed.js" */
/** @import { Entry } from "../history.js" */
import { byId, setText } from "./dom.js";
import { counted } from "./format.js";

const RECONNECT_MS = 2000;

/** @type {Entry[]} */
let held = [];

/** @param {"live" | "saved" | "disconnected"} connection */
function showConnection(connection) {
  setText("connection", connection);
  byId("connection").className = connection;
}

/** @param {Update} update */
function hold({ entries, reset }) {
  if (reset) {
    held = [];
    setText("source", reset.name);
    showConnection(reset.isLive ? "live" : "saved");
    setText(
      "dropped",
      reset.dropped ? counted(reset.dropped, "older transitions were dropped") : "",
    );
  }
  for (const entry of entries) held.push(entry);
}

/** @param {(update: Update) => void} onUpdate */
export function connect(onUpdate) {
  const socket = new WebSocket(new URL("events", location.href).href.replace(/^http/, "ws"));
  socket.addEventListener("message", (/** @type {MessageEvent<string>} */ { data }) => {
    /** @type {unknown} */
    const update = JSON.parse(data);
    hold(/** @type {Update} */ (update));
    onUpdate(/** @type {Update} */ (update));
  });
  socket.addEventListener("close", () => {
    showConnection("disconnected");
    setTimeout(() => connect(onUpdate), RECONNECT_MS);
  });
}

export function saveHistory() {
  const lines = held.map(({ transition }) => `${JSON.stringify(transition)}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  link.download = "beachside-history.jsonl";
  link.click();
  URL.revokeObjectURL(link.href);
}
