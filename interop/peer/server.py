"""The benchmark's other peer: the board's `list-tasks` on FastMCP, with the same five queries on the same file.

Usage: python peer/server.py board.db
"""

import hashlib
import socket
import sqlite3
import sys
from datetime import date
from typing import Annotated, Literal

import uvicorn
from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.auth import AccessToken, TokenVerifier
from fastmcp.server.dependencies import get_access_token
from pydantic import BaseModel, Field

Status = Literal["todo", "doing", "done"]
TASKS = """select id, title, status, points, due_on, project_id from tasks
    where team_id in (:team)
      and (:status is null or status = :status)
      and (:search is null or lower(title) like '%' || lower(:search) || '%' escape '!')
    order by created_at desc, id desc
    limit cast(:limit as bigint)"""

database = sqlite3.connect(f"file:{sys.argv[1]}?mode=ro", uri=True)
database.row_factory = sqlite3.Row


class Task(BaseModel):
    id: int
    title: str
    status: Status
    points: int | None
    due_on: date | None
    project_id: int | None


class Tasks(BaseModel):
    tasks: list[Task]


def find(sql: str, *values: object) -> sqlite3.Row | None:
    return database.execute(sql, values).fetchone()


class Tokens(TokenVerifier):
    async def verify_token(self, token: str) -> AccessToken | None:
        row = find("select * from enact_tokens where hash = ?", hashlib.sha256(token.encode()).hexdigest())
        user = row and find("select id, name from users where id = ?", int(row["user_key"]))
        team = user and find("select id, slug, name from teams where slug = ?", "acme")
        role = team and find("select role from memberships where team_id = ? and user_id = ?", team["id"], user["id"])
        return role and AccessToken(token=token, client_id="", scopes=row["abilities"].split(), claims={"team": team["id"]})


server = FastMCP("peer", auth=Tokens())


# A synchronous tool would be sent to a thread, which costs more than these queries do.
@server.tool(name="list-tasks")
async def list_tasks(
    status: Status | None = None,
    search: Annotated[str, Field(max_length=120)] | None = None,
    limit: Annotated[int, Field(ge=1, le=100)] = 20,
) -> Tasks:
    """List the team's tasks, newest first."""
    token = get_access_token()
    if token is None or "actions:read" not in token.scopes:
        raise ToolError("Not allowed.")
    rows = database.execute(TASKS, {"team": token.claims["team"], "status": status, "search": search, "limit": limit})
    return Tasks(tasks=[Task(**row) for row in rows])


listener = socket.create_server(("127.0.0.1", 0))
print(f"Listening on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
app = server.http_app(path="/mcp/t/acme", stateless_http=True, json_response=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run(sockets=[listener])
