// Deletes tasks over MCP with the official clients, and approves each call in a browser.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Client as OlderClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OlderTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { setting, startBoard } from "./board.ts";
import { browser, photograph } from "./person.ts";

const board = await startBoard();
const token = board.token("owner@acme.test", "tasks:delete");
const acme = new URL("/mcp/t/acme", board.url);
const about = { name: "interop", version: "1.0.0" };
const bearer = { requestInit: { headers: { Authorization: `Bearer ${token}` } } };
const asOwner = ["--as", "owner@acme.test", "--tenant", "acme", "--json"];
const page = await browser.newPage();

function addTask(title: string): number {
  return (JSON.parse(board.run("run", "create-task", `title=${title}`, ...asOwner)) as { id: number }).id;
}

function exists(title: string): boolean {
  return board.run("run", "list-tasks", `search=${title}`, ...asOwner).includes(title);
}

function textOf(result: object): string {
  return (result as { content: { text: string }[] }).content[0]?.text ?? "";
}

function linkIn(text: string): string {
  assert.match(text, /^Nothing has run yet\./);
  return /http:\S+/.exec(text)?.[0] ?? "";
}

/** Opens a request's page as the owner, checks that nothing has run yet, and approves the call. */
async function approve(link: string, title: string): Promise<void> {
  await page.goto(link);
  if (page.url().includes("/login")) {
    await page.getByLabel("Email").fill("owner@acme.test");
    await page.getByLabel("Password").fill("password");
    await page.getByRole("button", { name: "Sign in" }).click();
  }

  await page.getByText(title).waitFor();
  await photograph(page, "approval");
  assert.ok(exists(title));

  await page.getByRole("button", { name: "Delete" }).click();
  await page.getByText("it has been done").waitFor();
  assert.ok(!exists(title));
}

test("client 2 opens the page, and its one call returns the result after the user has approved", async (t) => {
  const title = "Elicited by TypeScript";
  const capabilities = { elicitation: { url: {} } };
  const client = new Client(about, { capabilities, versionNegotiation: { mode: "auto" } });
  await client.connect(new StreamableHTTPClientTransport(acme, bearer));
  t.after(() => client.close());

  const approvals: Promise<void>[] = [];
  client.setRequestHandler("elicitation/create", ({ params }) => {
    assert.equal(params.mode, "url");
    // The user takes longer than one retry waits, so the client has to retry again by itself.
    approvals.push(sleep(8500).then(() => approve(params.url, title)));
    return { action: "accept" };
  });

  const result = await client.callTool({ name: "delete-task", arguments: { task: addTask(title) } });
  await Promise.all(approvals);
  assert.match(textOf(result), /^Done\./);
  assert.deepEqual([result.isError, approvals.length], [false, 1]);
});

for (const name of ["client 2", "sdk 1"]) {
  test(`${name} without URL elicitation gets the link, and then the result of its repeat`, async (t) => {
    const title = `Linked for ${name}`;
    const client =
      name === "sdk 1" ? new OlderClient(about) : new Client(about, { versionNegotiation: { mode: "auto" } });
    if (client instanceof OlderClient) await client.connect(new OlderTransport(acme, bearer));
    else await client.connect(new StreamableHTTPClientTransport(acme, bearer));
    t.after(() => client.close());

    const { tools } = await client.listTools();
    assert.deepEqual(
      tools.map((tool) => [tool.name, tool.annotations?.destructiveHint]),
      [["delete-task", true]],
    );

    const call = { name: "delete-task", arguments: { task: addTask(title) } };
    await approve(linkIn(textOf(await client.callTool(call))), title);
    assert.match(textOf(await client.callTool(call)), /^Done\./);
  });
}

for (const mode of ["auto", "legacy"]) {
  test(`the Python client in the mode ${mode} gets the result after the user has approved`, async (t) => {
    const title = `From Python in ${mode}`;
    const script = ["tests/approvals.py", mode, acme.href, token, String(addTask(title))];
    const python = spawn(setting("PYTHON"), script, { env: {}, stdio: ["pipe", "pipe", "inherit"] });
    t.after(() => python.kill());

    const lines = createInterface(python.stdout)[Symbol.asyncIterator]();
    const next = async () => JSON.parse(String((await lines.next()).value)) as { opened?: string; text?: string };

    // Only the newer protocol version tells a server without sessions that the client can open URLs.
    const first = await next();
    await approve(mode === "auto" ? (first.opened ?? "") : linkIn(first.text ?? ""), title);
    if (mode === "legacy") python.stdin.end("approved\n");

    assert.match((await next()).text ?? "", /^Done\./);
  });
}
