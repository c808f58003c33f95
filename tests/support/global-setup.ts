export async function setup() {
  await import("../../scripts/embed.js");
}
