"""Deletes a task with the official client, and prints what the client saw as lines of JSON.

The test approves the request in a browser. It writes a line to standard input when it has done so.
"""

import asyncio
import json
import sys

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client


async def open_the_page(_context, params) -> types.ElicitResult:
    print(json.dumps({"opened": params.url}), flush=True)
    return types.ElicitResult(action="accept")


async def main(mode: str, server: str, token: str, task: str) -> None:
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60)
    transport = streamable_http_client(server, http_client=http)

    async with http, Client(transport, mode=mode, elicitation_callback=open_the_page) as client:
        result = await client.call_tool("delete-task", {"task": int(task)})
        print(json.dumps({"text": result.content[0].text}), flush=True)

        if result.is_error:
            await asyncio.to_thread(sys.stdin.readline)
            repeated = await client.call_tool("delete-task", {"task": int(task)})
            print(json.dumps({"text": repeated.content[0].text}), flush=True)


asyncio.run(main(*sys.argv[1:]))
