// Checks the board's OpenAPI document with a validator, and against the running board.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { setting, startBoard } from "./board.ts";

/** The part of an OpenAPI document that lists the operations, by path and then by method. */
type Paths = Record<string, Record<string, { security: object[] }>>;

/** One request and its response, in an HTTP archive (HAR). */
interface Exchange {
  request: { method: string; url: string };
  response: { status: number; headers: { name: string; value: string }[] };
}

/**
 * These succeed only for a recent change whose rows no other request has touched, which schemathesis
 * cannot arrange. The tests of the board's page cover their success.
 */
const UNDO_PATHS = ["/teams/{team}/actions/undo-change", "/teams/{team}/actions/undo-turn"];

const board = await startBoard({ RUST_LOG: "error" });
const document = board.run("openapi");
writeFileSync(join(board.directory, "openapi.json"), document);

async function python(program: string, ...args: string[]): Promise<string> {
  const child = spawn(join(dirname(setting("PYTHON")), program), args, {
    cwd: board.directory,
    env: { COLUMNS: "200", PYTHONDONTWRITEBYTECODE: "1" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, "close")]);
  assert.equal(code, 0, output);
  return output;
}

test("a validator accepts the document", async () => {
  assert.match(await python("openapi-spec-validator", "--schema", "3.1", "openapi.json"), /OK/);
});

/** Makes a call that waits for a second person, and returns the id of its approval request. */
async function requestApproval(token: string): Promise<string> {
  const response = await fetch(`${board.url}/teams/acme/actions/archive-project`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ project: 1 }),
  });
  assert.equal(response.status, 202);
  return ((await response.json()) as { approval: { id: string } }).approval.id;
}

/** Queues a background job, and returns its id. */
async function queueJob(token: string): Promise<string> {
  const response = await fetch(`${board.url}/teams/acme/actions/move-tasks`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json", prefer: "respond-async" },
    body: JSON.stringify({ from: "doing", to: "done" }),
  });
  assert.equal(response.status, 202);
  return ((await response.json()) as { id: string }).id;
}

/** Returns schemathesis's configuration, which names records that exist. */
function configuration(approval: string, job: string): string {
  const listed = board.run(..."run list-tasks limit=100 --json --as owner@acme.test --tenant acme".split(" "));
  const tasks = (JSON.parse(listed) as { tasks: { id: number }[] }).tasks.map(({ id }) => id);

  // The file is on a task that is not in the dictionary, so that no request deletes it.
  board.sql(`insert into attachments (id, task_id, name, content)
    select 9001, max(id), 'a.txt', x'61' from tasks where team_id = 1 and id < 300`);

  return `
    hooks = ${JSON.stringify(join(import.meta.dirname, "schemathesis_hooks.py"))}
    generation.max-examples = 30
    phases.stateful.generation.max-examples = 100

    [dictionaries]
    tasks = { values = [${tasks}] }
    projects = { values = [1, 2, 3] }

    # A made-up team or id gets an error before the action runs. The ids in paths are not listed,
    # because schemathesis takes them from the responses of the REST routes.
    [parameters]
    "path.team" = "acme"
    "path.attachment" = 9001
    "path.approval" = "${approval}"
    "path.job" = "${job}"
    "body.task" = { dictionary = "tasks", probability = 0.8 }
    "body.project" = { dictionary = "projects", probability = 0.8 }

    # Only the REST routes are checked for accepting exactly what the document describes. The hooks
    # do not know the business rules of the other actions, or how to read a multipart form.
    [[operations]]
    include-path-regex = "/actions/"
    checks.negative_data_rejection.enabled = false
    checks.positive_data_acceptance.enabled = false
    # DELETE withdraws an approval request or cancels a job, which can still be read afterwards.
    checks.use_after_free.enabled = false
  `;
}

/** Returns the exchanges in which an operation responded with a success status. */
function successesOf(exchanges: Exchange[], method: string, path: string): Exchange[] {
  const pattern = new RegExp(`^${path.replaceAll(/\{\w+\}/g, "[^/]+")}$`);
  return exchanges.filter(
    ({ request, response }) =>
      request.method === method.toUpperCase() && pattern.test(new URL(request.url).pathname) && response.status < 300,
  );
}

function headerOf({ response }: Exchange, name: string): string {
  return response.headers.find((header) => header.name.toLowerCase() === name)?.value ?? "";
}

test("the board passes all the checks of schemathesis", async (t) => {
  const token = board.token("owner@acme.test", "*");
  const settings = configuration(await requestApproval(token), await queueJob(token));
  writeFileSync(join(board.directory, "schemathesis.toml"), settings);

  // Without `--checks`, schemathesis runs every check that the configuration has not disabled.
  const output = await python(
    "schemathesis",
    ...`run openapi.json --url ${board.url} --seed 1 --no-color`.split(" "),
    ..."--phases examples,coverage,fuzzing,stateful --report har --report-har-path exchanges.har".split(" "),
    // A token cannot answer an approval request, and every stateful scenario would start by trying to.
    ..."--exclude-operation-id-regex ^enact.answer.*Approval".split(" "),
    "--header",
    `Authorization: Bearer ${token}`,
  );
  const exchanges: Exchange[] = JSON.parse(readFileSync(join(board.directory, "exchanges.har"), "utf8")).log.entries;

  // A server that rejected every request would pass most of the checks.
  await t.test("every operation that accepts a token has succeeded, apart from undo", () => {
    for (const [path, operations] of Object.entries(JSON.parse(document).paths as Paths)) {
      if (UNDO_PATHS.includes(path)) continue;

      for (const [method, { security }] of Object.entries(operations)) {
        if (!security.some((requirement) => "token" in requirement)) continue;
        assert.notEqual(successesOf(exchanges, method, path).length, 0, `${method} ${path}`);
      }
    }
  });

  await t.test("every new task had a location, and schemathesis has followed some of them", () => {
    const locations = successesOf(exchanges, "post", "/teams/{team}/tasks").map((it) => headerOf(it, "location"));
    for (const location of locations) assert.match(location, /^\/teams\/acme\/tasks\/\d+$/);

    assert.ok(locations.some((location) => successesOf(exchanges, "get", location).length > 0));
    assert.match(output, /API Links: +[1-9]\d* covered/);
  });

  await t.test("requests have met each error that the checks of REST routes depend on", () => {
    const onRestRoutes = exchanges.filter(({ request }) => request.url.includes("/teams/acme/tasks"));
    const statuses = new Set(onRestRoutes.map(({ response }) => response.status));

    for (const status of [401, 404, 405, 412, 422]) assert.ok(statuses.has(status), `no response was ${status}`);
  });

  await t.test("every task that was shown or changed had an ETag", () => {
    for (const method of ["get", "patch"]) {
      for (const exchange of successesOf(exchanges, method, "/teams/{team}/tasks/{task}")) {
        assert.match(headerOf(exchange, "etag"), /^"[\w-]+"$/);
      }
    }
  });
});
