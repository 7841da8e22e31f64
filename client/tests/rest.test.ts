// Tests calls of REST routes against a real board: their statuses, headers and conditional writes.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { MutationObserver, QueryClient } from "@tanstack/react-query";
import {
  PreconditionFailedError,
  ValidationError,
  callAction,
  callActionWithResponse,
  onTouch,
  request,
} from "enact-client";
import { actionMutation, actionQuery } from "enact-client/query";

import { rest, showTask, updateTask } from "../../examples/board/web/src/actions.ts";
import { startBoard } from "../../interop/tests/board.ts";
import { type Network, network } from "./page.ts";

const board = await startBoard();
const headers = { authorization: `Bearer ${board.token("owner@acme.test", "*")}` };
const inTeam = { baseUrl: board.url, headers, params: { team: "acme" } };

/** Creates a task, and returns the options for the routes that name it. */
async function newTask(title: string) {
  const { id } = await callAction(rest.createTask, { title }, inTeam);
  return { ...inTeam, params: { team: "acme", task: id } };
}

/** Returns a network that delivers every request, but loses the response to the first. */
function losingTheFirstResponse(): Network {
  return network(async (sent, earlier) => {
    const response = await fetch(sent);
    if (earlier === 0) throw new TypeError("fetch failed");
    return response;
  });
}

test("a 201 response has the location of the new record", async () => {
  const { output, status, location } = await callActionWithResponse(rest.createTask, { title: "Located" }, inTeam);

  assert.deepEqual([status, location], [201, `/teams/acme/tasks/${output.id}`]);
  assert.deepEqual(await (await request(location ?? "", inTeam)).json(), output);
});

test("a write with the current ETag succeeds, and one with a stale ETag changes nothing", async () => {
  const task = await newTask("Shared");
  const { etag } = await callActionWithResponse(rest.showTask, {}, task);
  const first = await callActionWithResponse(rest.updateTask, { title: "First" }, { ...task, ifMatch: etag });

  const stale = { ...task, ifMatch: etag };
  await assert.rejects(callAction(rest.updateTask, { title: "Second" }, stale), PreconditionFailedError);
  await assert.rejects(callAction(rest.deleteTask, {}, stale), { status: 412, code: "enact-precondition-failed" });

  const shown = await callActionWithResponse(rest.showTask, {}, task);
  assert.deepEqual([shown.output.title, shown.etag], ["First", first.etag]);
});

test("a generated route has the same ETags as a REST route", async () => {
  const task = await newTask("Generated");
  const input = { task: task.params.task };
  const { etag } = await callActionWithResponse(showTask, input, inTeam);

  await callAction(rest.updateTask, { points: 1 }, { ...task, ifMatch: etag });

  const stale = callAction(updateTask, { ...input, points: 2 }, { ...inTeam, ifMatch: etag });
  await assert.rejects(stale, PreconditionFailedError);
});

test("a retried write does not conflict with itself, and its missing ETag cannot be used", async () => {
  const task = await newTask("Retried");
  const { etag } = await callActionWithResponse(rest.showTask, {}, task);
  const { fetch, requests } = losingTheFirstResponse();

  const retried = await callActionWithResponse(rest.updateTask, { points: 3 }, { ...task, fetch, ifMatch: etag });
  assert.deepEqual([retried.output.points, retried.etag, requests.length], [3, null, 2]);

  await assert.rejects(callAction(rest.updateTask, {}, { ...task, fetch, ifMatch: retried.etag }), /is null/);
  assert.equal(requests.length, 2);
});

test("a DELETE without fields has no body, and its 204 response has no output", async () => {
  const task = await newTask("Deleted");
  const { fetch, requests } = network((sent) => globalThis.fetch(sent));

  const deleted = await callActionWithResponse(rest.deleteTask, {}, { ...task, fetch });

  assert.deepEqual(deleted, { output: undefined, status: 204, etag: null, location: null });
  assert.deepEqual([requests[0]?.body, requests[0]?.headers.get("content-type")], [null, null]);
  await assert.rejects(callAction(rest.showTask, {}, task), { status: 404 });
});

test("a DELETE with fields sends them as JSON, which can express an empty list", async () => {
  const { fetch, requests } = network(() => new Response(null, { status: 204 }));
  const purge = { name: "purge", method: "DELETE", path: "/tasks", effect: "destructive", touches: [] } as const;

  await callAction(purge, { keep: [] }, { baseUrl: board.url, fetch });

  assert.equal(await requests[0]?.text(), '{"keep":[]}');
});

test("a retried DELETE succeeds, although the first attempt has deleted the record", async () => {
  const task = await newTask("Deleted twice");
  const { fetch, requests } = losingTheFirstResponse();

  const { status } = await callActionWithResponse(rest.deleteTask, {}, { ...task, fetch });

  assert.deepEqual([status, requests.length], [204, 2]);
});

test("an unknown key is a ValidationError, also in the form of problem details", async () => {
  const input = { title: "Coloured", colour: "red" };

  for (const accept of ["application/json", "application/problem+json"]) {
    const { fetch } = network(async (sent) => {
      sent.headers.set("accept", accept);
      const response = await globalThis.fetch(sent);
      assert.equal(response.headers.get("content-type"), accept);
      return response;
    });

    const error = await callAction(rest.createTask, input, { ...inTeam, fetch }).catch((thrown: unknown) => thrown);
    assert.ok(error instanceof ValidationError);
    assert.deepEqual([error.code, Object.keys(error.errors)], ["invalid", ["colour"]]);
  }
});

test("a dry run checks the input, and neither changes nor invalidates anything", async (t) => {
  const task = await newTask("Kept");
  const dryRun = { ...task, headers: { ...headers, precognition: "true" } };
  const listener = t.mock.fn();
  t.after(onTouch(["tasks"], listener));

  await assert.rejects(callAction(rest.updateTask, { title: "" }, dryRun), ValidationError);
  assert.equal(await callAction(rest.updateTask, { title: "Changed" }, dryRun), undefined);
  assert.equal(await callAction(rest.deleteTask, {}, dryRun), undefined);
  await setTimeout(300);

  assert.deepEqual([(await callAction(rest.showTask, {}, task)).title, listener.mock.callCount()], ["Kept", 0]);
});

test("queries and mutations work on REST routes", async (t) => {
  const [task, client] = [await newTask("Queried"), new QueryClient()];
  t.after(() => client.clear());
  assert.equal((await client.fetchQuery(actionQuery(rest.showTask, {}, task))).title, "Queried");

  const stale = new MutationObserver(client, actionMutation(rest.updateTask, { ...task, ifMatch: '"stale"' }));
  await assert.rejects(stale.mutate({ points: 1 }), PreconditionFailedError);

  const deletion = new MutationObserver(client, actionMutation(rest.deleteTask, task));
  assert.deepEqual([await deletion.mutate({}), deletion.getCurrentResult().status], [undefined, "success"]);
});

test("a query whose response is 204 succeeds with null", async (t) => {
  const client = new QueryClient();
  t.after(() => client.clear());
  const { fetch } = network(() => new Response(null, { status: 204 }));

  const query = actionQuery(rest.listTasks, {}, { ...inTeam, fetch });

  assert.equal(await client.fetchQuery(query), null);
});
