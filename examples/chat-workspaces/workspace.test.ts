import { Beachside } from "beachside";
import { expect, test } from "vitest";
import { localSetup } from "../../tests/support/local.js";
import { answer, deleteChat, workspaceOf } from "./workspace.js";

test("each chat keeps its own files across replicas, repeats and a suspension, until it is deleted", async () => {
  const setup = localSetup();
  await using one = await Beachside.connect(setup);
  await using two = await Beachside.connect(setup);
  const read = (chat: string, id: string) => answer(two, { chat, id, command: "cat notes" });

  const message = { chat: "a", id: "1", command: "echo hi >>notes; cat notes" };
  const answers = await Promise.all([answer(one, message), answer(two, message)]);
  expect(answers).toEqual(["welcome\nhi\n", "welcome\nhi\n"]);
  expect(await answer(two, { chat: "b", id: "1", command: "echo b >>notes; cat notes" })).toBe(
    "welcome\nb\n",
  );

  await (await workspaceOf(one, "a")).suspend();
  expect(await read("a", "2")).toBe("welcome\nhi\n");

  await deleteChat(one, "a");
  expect(await read("a", "3")).toBe("welcome\n");
  expect(await read("b", "2")).toBe("welcome\nb\n");
});
