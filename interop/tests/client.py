"""Lists and calls the board's tools with the official client, and prints what it saw as JSON."""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(url: str, token: str, mode: str) -> None:
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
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
