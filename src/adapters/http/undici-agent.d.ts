// undici ships no types beside this file. package.json pins undici for it.
declare module "undici/lib/dispatcher/agent.js" {
  export { Agent as default } from "undici/index.js";
}
