"""Lists and calls the board's tools with the official client, and prints what it saw as JSON."""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(mode: str, server: str, *rest: str) -> None:
    """`server` is a URL and then a token, or a program and then its arguments."""
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {rest[0]}"}, trust_env=False)
    if server.startswith("http:"):
        transport = streamable_http_client(server, http_client=http)
    else:
        transport = StdioServerParameters(command=server, args=list(rest), cwd=os.environ["BOARD_DIRECTORY"])
    async with http, Client(transport, mode=mode) as client:
        listed = await client.list_tools()
        created = await client.call_tool("create-task", {"title": f"From Python, {mode}"})
        found = await client.call_tool("list-tasks", {})
        seen = {
            "version": client.protocol_version,
            "tools": [tool.name for tool in listed.tools],
            "created": created.content[0].text,
            "newest": found.structured_content["tasks"][0]["title"],
        }
        print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
