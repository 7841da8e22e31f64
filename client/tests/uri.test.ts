import assert from "node:assert/strict";
import { test } from "node:test";

import { uri } from "enact-client";

test("each parameter is encoded", () => {
  assert.equal(
    uri("/teams/{team}/tasks/{task}", { team: "a/b?c#é {task}", task: 0 }),
    "/teams/a%2Fb%3Fc%23%C3%A9%20%7Btask%7D/tasks/0",
  );
  assert.equal(uri("/{name}", { name: "%2e%2e" }), "/%252e%252e");
  assert.equal(uri("/files/{*rest}", { rest: "a b/.c/..." }), "/files/a%20b/.c/...");
});

test("a value that would name another route is refused", () => {
  for (const team of [".", "..", ""]) assert.throws(() => uri("/teams/{team}", { team }), /"team"/);
  for (const rest of ["a/../b", "./a", "/other.test"]) assert.throws(() => uri("/{*rest}", { rest }), /"rest"/);
  assert.throws(() => uri("/{constructor}"), /"constructor"/);
});
