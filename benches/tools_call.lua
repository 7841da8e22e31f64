-- For wrk: calls `list-tasks` over MCP, and counts a reply only if it holds the expected output.
-- An MCP error comes with status 200, so the status alone proves nothing.
-- Arguments: the bearer token, and the output as JSON.

dofile("tally.lua")

function init(args)
  expected = '"structuredContent":' .. args[2]
  wrk.method = "POST"
  wrk.headers["Authorization"] = "Bearer " .. args[1]
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Accept"] = "application/json, text/event-stream"
  wrk.headers["MCP-Protocol-Version"] = "2026-07-28"
  wrk.headers["Mcp-Method"] = "tools/call"
  wrk.headers["Mcp-Name"] = "list-tasks"
  wrk.body = [[{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list-tasks","arguments":{"limit":20},]]
    .. [["_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}]]
end

function is_right(status, _, body)
  return status == 200 and body:find(expected, 1, true)
end
