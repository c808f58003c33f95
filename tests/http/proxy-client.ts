// Opens a WebSocket and sends a request to each address given, and prints what they answer.
import { once } from "node:events";
import { openHttp } from "../../src/adapters/http/index.js";

const call = { signal: new AbortController().signal, requestSeconds: 100, reconcileSeconds: 0 };
const http = await openHttp();
for (const url of process.argv.slice(2)) {
  const [message] = await once(await http.openWebSocket({ what: "It", url }, call), "data");
  const { body } = await http.send({ what: "It", method: "GET", url }, call);
  console.log(String(message), String(body));
}
await http.close();
