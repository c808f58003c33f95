import { ModifierFlags, type Symbol } from "typescript/sync";

export function isOurs({ declarations: [declaration] }: Symbol): boolean {
  return declaration !== undefined && !/node_modules|^bundled:/.test(declaration.path);
}

export function isOursAndPublic(property: Symbol): boolean {
  if (!isOurs(property) || property.name.includes("#")) return false;
  const declared = property.declarations[0]?.resolve() as { modifierFlags?: ModifierFlags };
  return !((declared.modifierFlags ?? 0) & ModifierFlags.NonPublicAccessibilityModifier);
}
