// Tests background jobs against a real board.

import assert from "node:assert/strict";
import { test } from "node:test";

import { ValidationError, callAction } from "enact-client";
import { type Job, cancelJob, followJob, getJob, startJob } from "enact-client/jobs";

import { type MoveTasksInput, countTasks, moveTasks } from "../../examples/board/web/src/actions.ts";
import { startBoard } from "../../interop/tests/board.ts";
import { network } from "./page.ts";

const board = await startBoard();

function connectionOf(email: string) {
  return { baseUrl: board.url, headers: { authorization: `Bearer ${board.token(email, "*")}` } };
}

const owner = connectionOf("owner@acme.test");
const inTeam = { ...owner, params: { team: "acme" } };

test("a job whose first response is lost is queued once, and is followed to its output", async () => {
  const { doing } = await callAction(countTasks, {}, inTeam);
  const locations: (string | null)[] = [];
  const lossy = network(async (sent, earlier) => {
    const response = await fetch(sent);
    locations.push(response.headers.get("location"));
    if (earlier === 0) throw new TypeError("fetch failed");
    return response;
  });

  const { job } = await startJob(moveTasks, { from: "doing", to: "todo" }, { ...inTeam, fetch: lossy.fetch });
  assert.ok(job);
  assert.deepEqual(locations, [job.url, job.url]);

  const seen: Job[] = [];
  const output = await followJob(moveTasks, job.url, { ...owner, onStatus: (status) => seen.push(status) });
  assert.deepEqual(output, { moved: doing });
  assert.deepEqual(seen.at(-1), await getJob(job.url, owner));

  assert.equal((await cancelJob(job.url, owner)).state, "done");
  await assert.rejects(followJob(moveTasks, job.url, connectionOf("member@acme.test")), { status: 404 });
});

test("a plain call that is queued resolves to the action's output", async () => {
  const { todo } = await callAction(countTasks, {}, inTeam);
  const statuses: number[] = [];
  const { fetch: recording } = network(async (sent) => {
    const response = await fetch(sent);
    statuses.push(response.status);
    return response;
  });
  const headers = { ...owner.headers, prefer: "respond-async" };

  const output = await callAction(moveTasks, { from: "todo", to: "doing" }, { ...inTeam, headers, fetch: recording });
  assert.deepEqual([statuses[0], output], [202, { moved: todo }]);
});

test("invalid input is rejected before anything is queued", async () => {
  await assert.rejects(startJob(moveTasks, { from: "todo" } as MoveTasksInput, inTeam), ValidationError);
});

test("a job's URL gets the path of the base URL once, whether or not the server has included it", async () => {
  const job = "/teams/acme/actions/_jobs/1";
  const cases = [
    ["https://app.test/board", `/board${job}`, `https://app.test/board${job}`],
    ["https://app.test/board/", job, `https://app.test/board${job}`],
    ["https://app.test/team", job, `https://app.test/team${job}`],
    ["https://teams", job, `https://teams${job}`],
  ] as const;

  for (const [baseUrl, url, expected] of cases) {
    const echo = network(async (sent) => Response.json({ url: sent.url }));
    assert.equal((await getJob(url, { baseUrl, fetch: echo.fetch })).url, expected);
  }
});
