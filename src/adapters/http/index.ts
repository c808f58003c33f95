export { type Http, type HttpOptions, openHttp } from "./client.js";
export { dial, type DialOptions } from "./dial.js";
export { failureOf, type HttpReply, isOk, jsonOf, readJson, retryAfterSeconds } from "./reply.js";
export { type HttpBody, type HttpRequest, path } from "./request.js";
export type { WebSocketRequest } from "./websocket.js";
