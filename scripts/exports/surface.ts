// Asks the compiler what each import path exports.
import { basename } from "node:path";
import {
  API,
  type Checker,
  isStringLiteralType,
  isUnionType,
  SignatureKind,
  type Symbol,
  SymbolFlags,
  type Type,
} from "typescript/sync";
import manifest from "../../package.json" with { type: "json" };
import { isOursAndPublic } from "./symbols.js";
import { unnamedTypes } from "./unnamed.js";

export interface ImportPath {
  readonly specifier: string;
  readonly exports: readonly Export[];
}

export interface Export {
  readonly name: string;
  readonly kind: "class" | "function" | "constant" | "type";
  readonly doc: string;
  readonly members: readonly Member[];
}

export interface Member {
  /** What follows the export's name: `.sandboxes.create`, or ` = "running"` for a string union. */
  readonly path: string;
  /** Present for a method. */
  readonly doc?: string;
}

/** Run it from the root of the repository. */
export function readSurface(): { paths: ImportPath[]; unnamed: string[] } {
  const api = new API();
  try {
    const [project] = api.createSnapshot({ openProjects: ["tsconfig.build.json"] }).getProjects();
    if (!project) throw new Error("tsconfig.build.json did not load.");
    const { checker } = project;
    const modules = Object.entries(manifest.exports).flatMap(([subpath, target]) => {
      if (typeof target === "string") return [];
      const source = `src/${basename(target.default, ".js")}.ts`;
      const module = checker.getSymbolOfSourceFile(source);
      if (!module) throw new Error(`package.json exports ${subpath}, but ${source} is missing.`);
      const symbols = checker.getExportsOfModule(module).toSorted(byName);
      return { specifier: manifest.name + subpath.slice(1), symbols };
    });
    const all = modules.flatMap(({ symbols }) => symbols);
    const reader = new Reader(checker, all);
    const paths = modules.map(({ specifier, symbols }) => ({
      specifier,
      exports: symbols.map((symbol) => reader.describe(symbol)),
    }));
    return { paths, unnamed: unnamedTypes(checker, reader.exported) };
  } finally {
    api.close();
  }
}

const byName = (a: Symbol, b: Symbol): number => a.name.localeCompare(b.name, "en");

class Reader {
  readonly #checker: Checker;
  /** Each has an entry of its own, so its members are not listed again where it is used. */
  readonly exported: ReadonlySet<Symbol>;

  constructor(checker: Checker, exported: readonly Symbol[]) {
    this.#checker = checker;
    this.exported = new Set(exported.map((symbol) => this.#target(symbol)));
  }

  describe(exported: Symbol): Export {
    const checker = this.#checker;
    const symbol = this.#target(exported);
    const value = symbol.flags & SymbolFlags.Value ? checker.getTypeOfSymbol(symbol) : undefined;
    const type =
      symbol.flags & SymbolFlags.Type ? checker.getDeclaredTypeOfSymbol(symbol) : undefined;
    const members = [value, type].flatMap((each) => (each ? this.#members(each, "", []) : []));
    return {
      name: exported.name,
      kind: this.#kind(symbol, value),
      doc: this.#doc(exported) || this.#doc(symbol),
      members: [...new Map(members.map((member) => [member.path, member])).values()],
    };
  }

  #kind(symbol: Symbol, value: Type | undefined): Export["kind"] {
    if (!value) return "type";
    if (symbol.flags & SymbolFlags.Class) return "class";
    return this.#isCallable(value) ? "function" : "constant";
  }

  #members(given: Type, prefix: string, above: readonly Type[]): Member[] {
    const checker = this.#checker;
    // A conditional type, such as `OperationHandle`, counts as the union of its branches.
    const type = checker.getNonNullableType(checker.getBaseConstraintOfType(given) ?? given);
    if (above.includes(type)) return [];
    const inside = [...above, type];
    if (isUnionType(type)) {
      const members = type.getTypes().flatMap((each) => this.#members(each, prefix, inside));
      return members.sort((a, b) => a.path.localeCompare(b.path, "en"));
    }
    if (isStringLiteralType(type)) return prefix ? [] : [{ path: ` = "${type.value}"` }];

    const properties = checker.getPropertiesOfType(type).filter(isOursAndPublic).sort(byName);
    return properties.flatMap((property) => {
      const path =
        prefix +
        property.name.replace(/^__@(\w+)@\d+$|^/, (_, key) => (key ? `[Symbol.${key}]` : "."));
      const held = checker.getNonNullableType(checker.getTypeOfSymbol(property));
      if (this.#isCallable(held)) return [{ path: `${path}()`, doc: this.#doc(property) }];
      const hasOwnEntry = [held.getAliasSymbol(), held.getSymbol()].some(
        (name) => name && this.exported.has(name),
      );
      return [{ path }, ...(hasOwnEntry ? [] : this.#members(held, path, inside))];
    });
  }

  #target(symbol: Symbol): Symbol {
    return symbol.flags & SymbolFlags.Alias ? this.#checker.getAliasedSymbol(symbol) : symbol;
  }

  #isCallable(type: Type): boolean {
    return this.#checker.getSignaturesOfType(type, SignatureKind.Call).length > 0;
  }

  #doc(symbol: Symbol): string {
    return symbol.getDocumentationComment(this.#checker);
  }
}
