// Finds the types that a public signature mentions and no import path exports.
import {
  type Checker,
  isIntersectionType,
  isTypeReference,
  isUnionType,
  SignatureKind,
  type Symbol,
  SymbolFlags,
  type Type,
} from "typescript/sync";
import { isOurs, isOursAndPublic } from "./symbols.js";

const NAMED = SymbolFlags.Class | SymbolFlags.Interface | SymbolFlags.TypeAlias;

/** Each such type's name, with the first place that mentions it. `exported` has no aliases. */
export function unnamedTypes(checker: Checker, exported: ReadonlySet<Symbol>): string[] {
  const found = new Map<string, string>();
  const seen = new Set<Type>();

  function visit(type: Type, where: string, isRoot = false): void {
    if (!isRoot && seen.size === seen.add(type).size) return;
    const parts = [
      ...type.getAliasTypeArguments(),
      ...(isTypeReference(type) ? checker.getTypeArguments(type) : []),
    ];
    const name = type.getAliasSymbol() ?? type.getSymbol();
    if (!isRoot) for (const part of parts) visit(part, where);
    if (name && name.flags & NAMED && !isRoot) {
      if (isOurs(name) && !exported.has(name) && !found.has(name.name)) found.set(name.name, where);
      if (!isOurs(name) || exported.has(name)) return;
    }
    if (isUnionType(type) || isIntersectionType(type))
      return type.getTypes().forEach((part) => visit(part, where));
    for (const signature of checker.getSignaturesOfType(type, SignatureKind.Call)) {
      for (const each of signature.getParameters()) visit(checker.getTypeOfSymbol(each), where);
      visit(signature.getReturnType(), where);
    }
    for (const property of checker.getPropertiesOfType(type).filter(isOursAndPublic))
      visit(checker.getNonMissingTypeOfSymbol(property), `${where}.${property.name}`);
  }

  for (const symbol of exported) {
    if (symbol.flags & SymbolFlags.Type)
      visit(checker.getDeclaredTypeOfSymbol(symbol), symbol.name, true);
    else visit(checker.getTypeOfSymbol(symbol), symbol.name);
  }
  return [...found].map(([name, where]) => `${name}, in ${where}`);
}
