export { type Http, openHttp } from "./client.js";
export { failureOf, type HttpReply, isOk, jsonOf, readJson, retryAfterSeconds } from "./reply.js";
export { type HttpBody, type HttpRequest, path } from "./request.js";
