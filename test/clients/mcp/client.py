"""The official MCP client in Python. It makes the calls that it reads, one a line, and prints each result."""
import json
import sys

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def server(settings):
    if "url" not in settings:
        return StdioServerParameters(**settings)
    http = httpx2.AsyncClient(headers=settings["headers"], timeout=60, trust_env=False)
    return streamable_http_client(settings["url"], http_client=http)


async def main():
    async with Client(server(json.loads(sys.argv[1]))) as client:
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            call = json.loads(line)
            result = await client.call_tool(call["name"], call["arguments"])
            print(result.model_dump_json(by_alias=True, exclude_none=True), flush=True)


anyio.run(main)
