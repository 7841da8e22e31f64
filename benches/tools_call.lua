-- For wrk: calls `list-tasks` over MCP, and counts a reply only if it holds the expected output.
-- An MCP error comes with status 200, so the status alone proves nothing.
-- Arguments: the bearer token, and the output as JSON.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  right, wrong = 0, 0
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

function response(status, _, body)
  if status == 200 and body:find(expected, 1, true) then
    right = right + 1
  else
    wrong = wrong + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local all_right, all_wrong = 0, errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    all_right = all_right + thread:get("right")
    all_wrong = all_wrong + thread:get("wrong")
  end
  print(string.format('{"right":%d,"wrong":%d,"seconds":%f,"p99_millis":%f}',
    all_right, all_wrong, summary.duration / 1e6, latency:percentile(99) / 1e3))
end
