// Checks a simulator's recorded traffic against a provider's own OpenAPI documents. They are not
// ours to publish, so they are looked for beside the repository.
import { existsSync, readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import type { SimulatorRequest } from "../../src/simulators/kit/types.js";

export interface OpenApiSource {
  readonly file: string;
  /** Matches the start of each URL that the document covers, up to where its paths begin. */
  readonly prefix: RegExp;
  /** The name of the schema that error replies with an undeclared status must fit. */
  readonly errorSchema?: string;
}

export const DAYTONA_DOCUMENTS: readonly OpenApiSource[] = [
  { file: "daytona.api.json", prefix: /^\/api/ },
  { file: "daytona.toolbox.json", prefix: /^\/toolbox\/[^/]+/ },
];

export const BOAT_DOCUMENTS: readonly OpenApiSource[] = [
  { file: "boat.openapi.json", prefix: /^\/api\/v1/, errorSchema: "ErrorEnvelope" },
];

export interface TrafficReport {
  /** The operations that were checked, as the simulator names them. */
  readonly operations: string[];
  /** Each distinct mismatch, such as `POST /sandbox request: unknown field ttl`. */
  readonly problems: string[];
}

interface Schema {
  $ref?: string;
  type?: string;
  properties?: Record<string, Schema>;
}

interface Message {
  $ref?: string;
  required?: boolean;
  schema?: Schema;
  content?: Record<string, { schema?: Schema }>;
}

interface Parameter extends Message {
  name: string;
  in: string;
}

interface Operation {
  parameters?: Parameter[];
  requestBody?: Message;
  responses: Record<string, Message>;
}

type PathItem = Record<string, Operation> & { parameters?: Parameter[] };

/**
 * Gives the function that checks the `requests` of a simulator started with `recordBodies: true`.
 * Pass the test context's `skip`: it is called, with the reason, when a document is absent.
 */
export function trafficChecker(
  sources: readonly OpenApiSource[],
  skip: (reason: string) => never,
): (requests: readonly SimulatorRequest[]) => TrafficReport {
  const documents = sources.map((source) => {
    const file = new URL(`../../../shared/providers/${source.file}`, import.meta.url);
    if (existsSync(file)) return new ApiDocument(source, readFileSync(file, "utf8"));
    const reason = `Traffic not checked: the OpenAPI document ${source.file} is absent.`;
    console.warn(reason);
    return skip(reason);
  });
  return (requests) => {
    const problems = requests.flatMap((request) => {
      if (!request.sent) throw new Error("Start the simulator with recordBodies: true.");
      const document = documents.find(({ source }) => source.prefix.test(request.url ?? ""));
      const found = document ? [...document.check(request)] : ["request: no document covers it"];
      return found.map((problem) => `${request.operation} ${problem}`);
    });
    return {
      operations: [...new Set(requests.map(({ operation }) => operation))].sort(),
      problems: [...new Set(problems)].sort(),
    };
  };
}

/** Swagger 2.0, OpenAPI 3.0 or 3.1. */
class ApiDocument {
  readonly source: OpenApiSource;
  readonly #root: { paths: Record<string, PathItem>; definitions?: object };
  readonly #exact: Ajv2020;
  /** Path and query values arrive as strings. */
  readonly #coercing: Ajv2020;

  constructor(source: OpenApiSource, text: string) {
    this.source = source;
    this.#root = JSON.parse(text, toJsonSchema);
    const validator = (coerceTypes: boolean | "array") => {
      const ajv = new Ajv2020({ strict: false, validateSchema: false, logger: false, coerceTypes });
      return addFormats.default(ajv).addSchema(this.#root, "api");
    };
    this.#exact = validator(false);
    this.#coercing = validator("array");
  }

  *check(request: SimulatorRequest): Generator<string> {
    const url = new URL((request.url ?? "").replace(this.source.prefix, ""), "http://localhost");
    const route = this.#route(request.operation.split(" ")[0]!.toLowerCase(), url.pathname);
    if (!route) return yield "request: unknown operation";
    const parameters = route.parameters.map((parameter) => this.#resolve(parameter));

    for (const name of url.searchParams.keys()) {
      const known = parameters.some((each) => each.in === "query" && each.name === name);
      if (!known) yield `request: unknown query parameter ${name}`;
    }
    for (const { name, in: place, required, schema, ...inline } of parameters) {
      if (place !== "query" && place !== "path") continue;
      const values = place === "query" ? url.searchParams.getAll(name) : [route.values[name]];
      if (values.length > 0) {
        const value = values.length === 1 ? values[0] : values;
        yield* this.#validate(this.#coercing, schema ?? inline, value, `request: ${name}`);
      } else if (required) yield `request: missing query parameter ${name}`;
    }

    const { requestBody, responses } = route.operation;
    const body = requestBody ? this.#resolve(requestBody) : parameters.find((p) => p.in === "body");
    yield* this.#checkBody(body, request.sent?.body, request.sent?.headers["content-type"]);
    yield* this.#checkReply(responses, request);
  }

  *#checkBody(declared: Message | undefined, text = "", type = ""): Generator<string> {
    const schema = schemaOf(declared, type);
    if (text === "") {
      if (declared?.required && !/multipart|octet/.test(type)) yield "request: missing body";
      return;
    }
    if (!schema) return yield "request: unexpected body";
    const body = JSON.parse(text);
    yield* this.#validate(this.#exact, schema, body, "request: body");
    // No schema forbids extra fields, so a misspelt one would otherwise pass.
    const { properties } = this.#resolve(schema);
    for (const key of properties ? Object.keys(body) : []) {
      if (!Object.hasOwn(properties!, key)) yield `request: unknown field ${key}`;
    }
  }

  *#checkReply(responses: Operation["responses"], request: SimulatorRequest): Generator<string> {
    const { status, reply } = request;
    if (status === undefined || !reply) return;
    const declared = responses[status] && this.#resolve(responses[status]);
    if (!declared && status < 400) return yield `reply ${status}: undeclared status`;
    const type = reply.headers["content-type"] ?? "";
    const { errorSchema } = this.source;
    const schemas = this.#root.definitions ? "definitions" : "components/schemas";
    const fallback = errorSchema && status >= 400 && { $ref: `api#/${schemas}/${errorSchema}` };
    const schema = schemaOf(declared, type) ?? fallback;
    if (!schema || !reply.body) return;
    const texts = type.includes("ndjson") ? reply.body.split("\n").slice(0, -1) : [reply.body];
    for (const text of texts) {
      yield* this.#validate(this.#exact, schema, JSON.parse(text), `reply ${status}: body`);
    }
  }

  *#validate(ajv: Ajv2020, schema: Schema, value: unknown, dataVar: string): Generator<string> {
    if (!ajv.validate(schema, value)) yield ajv.errorsText(ajv.errors, { dataVar });
  }

  /** A literal segment beats a parameter. */
  #route(method: string, path: string) {
    const templates = Object.keys(this.#root.paths);
    for (const template of templates.sort((a, b) => a.split("{").length - b.split("{").length)) {
      const item = this.#root.paths[template]!;
      const operation = item[method];
      const match = new RegExp(`^${template.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`).exec(path);
      if (!operation || !match) continue;
      const parameters = [...(item.parameters ?? []), ...(operation.parameters ?? [])];
      const values = Object.entries(match.groups ?? {}).map(([k, v]) => [k, decodeURIComponent(v)]);
      return { operation, parameters, values: Object.fromEntries(values) };
    }
    return undefined;
  }

  #resolve<Node extends { $ref?: string }>(node: Node): Node {
    if (!node.$ref) return node;
    let target: unknown = this.#root;
    for (const key of node.$ref.split("/").slice(1)) target = Reflect.get(target as object, key);
    return this.#resolve(target as Node);
  }
}

function schemaOf(message: Message | undefined, contentType: string): Schema | undefined {
  return message?.schema ?? message?.content?.[contentType.split(";")[0]!]?.schema;
}

/** Makes references absolute, and rewrites OpenAPI 3.0's `nullable`. */
function toJsonSchema(key: string, value: unknown): unknown {
  if (key === "$ref" && typeof value === "string") return `api${value}`;
  if (typeof value !== "object" || value === null || !("nullable" in value)) return value;
  const { nullable, ...schema } = value;
  return nullable === true ? { anyOf: [schema, { type: "null" }] } : schema;
}
