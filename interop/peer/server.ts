// The server that the benchmark compares Enact with: the board's `list-tasks` on the official
// TypeScript SDK, with the same five queries on the same file. If TOOLS is given, it serves that
// many small tools instead.
//
// Usage: PORT=0 node peer/server.ts board.db [TOOLS]

import { createHash } from "node:crypto";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { DatabaseSync } from "node:sqlite";

import { localhostHostValidation, localhostOriginValidation, toNodeHandler } from "@modelcontextprotocol/node";
import { type AuthInfo, type CallToolResult, createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import * as z from "zod";

const database = new DatabaseSync(process.argv[2] ?? "board.db", { readOnly: true });
const findToken = database.prepare("select * from enact_tokens where hash = ?");
const findUser = database.prepare("select id, name from users where id = ?");
const findTeam = database.prepare("select id, slug, name from teams where slug = ?");
const findRole = database.prepare("select role from memberships where team_id = ? and user_id = ?");
const findTasks = database.prepare(
  `select id, title, status, points, due_on, project_id from tasks
   where team_id in (:team)
     and (:status is null or status = :status)
     and (:search is null or lower(title) like '%' || lower(:search) || '%' escape '!')
   order by created_at desc, id desc
   limit cast(:limit as bigint)`,
);

const status = z.enum(["todo", "doing", "done"]);
const task = z.object({
  id: z.int(),
  title: z.string(),
  status,
  points: z.int().nullable(),
  due_on: z.iso.date().nullable(),
  project_id: z.int().nullable(),
});
const tool = {
  description: "List the team's tasks, newest first.",
  inputSchema: z.object({
    status: status.optional(),
    search: z.string().max(120).optional(),
    limit: z.int().min(1).max(100).default(20),
  }),
  outputSchema: z.object({ tasks: z.array(task) }),
};

const counters = Array.from({ length: Number(process.argv[3] ?? 0) }, (_, index) => `count-${index}`);
const counter = {
  description: "Count the tags of a note.",
  inputSchema: z.object({
    title: z.string().min(1).max(120),
    points: z.int().min(0).max(100),
    urgent: z.boolean(),
    notes: z.string().optional(),
    tags: z.array(z.string()),
  }),
  outputSchema: z.object({ tags: z.int().min(0) }),
};

function count({ tags }: z.infer<typeof counter.inputSchema>): CallToolResult {
  return { content: [], structuredContent: { tags: tags.length } };
}

function listTasks(team: number, input: z.infer<typeof tool.inputSchema>): CallToolResult {
  const search = input.search?.replaceAll(/[!%_]/g, "!$&") ?? null;
  const output = { tasks: findTasks.all({ team, status: input.status ?? null, search, limit: input.limit }) };
  return { content: [{ type: "text", text: `Found.\n---\n${JSON.stringify(output)}` }], structuredContent: output };
}

function authenticate(request: IncomingMessage): AuthInfo | undefined {
  const secret = request.headers.authorization?.replace(/^Bearer /, "") ?? "";
  const token = findToken.get(createHash("sha256").update(secret).digest("hex"));
  const user = token && findUser.get(Number(token.user_key));
  const team = user && findTeam.get(request.url?.replace(/^\/mcp\/t\//, "") ?? "");
  const role = team && findRole.get(Number(team.id), Number(user.id));
  return role && { token: secret, clientId: "", scopes: String(token.abilities).split(" "), extra: { team: team.id } };
}

const serveMcp = toNodeHandler(
  createMcpHandler(({ authInfo }): McpServer => {
    const server = new McpServer({ name: "peer", version: "1.0.0" });
    if (!authInfo?.scopes.includes("actions:read")) return server;
    for (const name of counters) server.registerTool(name, counter, count);
    if (counters.length === 0) {
      server.registerTool("list-tasks", tool, (input) => listTasks(Number(authInfo.extra?.team), input));
    }
    return server;
  }),
);

const guards = [localhostHostValidation(), localhostOriginValidation()];
const http = createServer((request, response): void => {
  if (!guards.every((passes) => passes(request, response))) return;
  const auth = authenticate(request);
  if (auth) void serveMcp(Object.assign(request, { auth }), response);
  else response.writeHead(401).end();
});
http.listen(Number(process.env.PORT ?? 0), "127.0.0.1", (): void => {
  console.log(`Listening on http://127.0.0.1:${(http.address() as AddressInfo).port}`);
});
