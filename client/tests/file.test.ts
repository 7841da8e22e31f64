// Tests actions that return a file. The board has none, so a local server sends the headers that
// Enact sends.

import assert from "node:assert/strict";
import { once } from "node:events";
import { type ServerResponse, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type TestContext, test } from "node:test";

import { type ActionDefinition, type CallOptions, NetworkError, callAction } from "enact-client";

const exportNotes: ActionDefinition<Record<string, never>, File> = {
  name: "export-notes",
  method: "GET",
  path: "/notes",
  effect: "read",
  touches: [],
  returns: "file",
};

/** Calls the action on a server that responds with `respond`. */
async function download(
  t: TestContext,
  respond: (response: ServerResponse, earlier: number) => unknown,
  options?: CallOptions,
): Promise<File> {
  let requests = 0;
  const server = createServer((_, response) => respond(response, requests++)).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");

  const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return callAction(exportNotes, {}, { ...options, baseUrl });
}

function startFile(response: ServerResponse, type: string, names = 'filename="notes.txt"'): ServerResponse {
  return response.writeHead(200, {
    "content-type": type,
    "content-disposition": `attachment; ${names}`,
    "content-security-policy": "sandbox; default-src 'none'",
  });
}

/** Breaks off the first transfer after its first chunk, and completes each later one. */
function abortTheFirst(response: ServerResponse, earlier: number): void {
  startFile(response, "text/plain");
  response.write("The start", () => (earlier === 0 ? response.destroy() : response.end(" and the end")));
}

test("a file has the response's type and exact bytes, even if it is JSON", async (t) => {
  const bytes = Uint8Array.of(0x89, 0x50, 0x00, 0xff);

  for (const type of ["image/png", "text/plain; charset=utf-8", "application/json"]) {
    const file = await download(t, (response) => startFile(response, type).end(bytes));
    assert.deepEqual([file.type, await file.bytes()], [type, bytes]);
  }
});

test("a file has its exact name, and not the ASCII approximation", async (t) => {
  const parameters = {
    "my notes.txt": 'filename="my notes.txt"',
    "résumé.pdf": `filename="r_sum_.pdf"; filename*=UTF-8''r%C3%A9sum%C3%A9.pdf`,
    '"100%"; a.txt': `filename="_100___ a.txt"; filename*=UTF-8''%22100%25%22%3B%20a.txt`,
    "filename*=UTF-8''a.txt": `filename="filename*=UTF-8''a.txt"`,
  };

  for (const [name, names] of Object.entries(parameters)) {
    const file = await download(t, (response) => startFile(response, "text/plain", names).end());
    assert.equal(file.name, name);
  }
});

test("a file whose Content-Disposition is hidden is named after its action", async (t) => {
  assert.equal((await download(t, (response) => response.end("Notes"))).name, "export-notes");
});

test("a transfer that is aborted is retried, and never gives a part of the file", async (t) => {
  await assert.rejects(download(t, abortTheFirst, { retries: 0 }), NetworkError);
  assert.equal(await (await download(t, abortTheFirst)).text(), "The start and the end");
});

test("an error is thrown, and is not mistaken for the file", async (t) => {
  const error = { message: "Not found.", code: "not-found" };

  const call = download(t, (response) => response.writeHead(404).end(JSON.stringify(error)));

  await assert.rejects(call, { status: 404, ...error });
});

test("a dry run gives no file", async (t) => {
  assert.equal(await download(t, (response) => response.writeHead(204).end()), undefined);
});
