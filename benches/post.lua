-- For wrk: posts one JSON body, and counts a reply only if it holds the expected text. An MCP error
-- comes with status 200, so the status alone proves nothing.
-- Arguments: the bearer token, the body, the expected text, and then any headers as `Name: value`.

dofile("tally.lua")

function init(args)
  wrk.method = "POST"
  wrk.headers["Authorization"] = "Bearer " .. args[1]
  wrk.headers["Content-Type"] = "application/json"
  wrk.body, expected = args[2], args[3]
  for index = 4, #args do
    local name, value = args[index]:match("^(.-): (.*)$")
    wrk.headers[name] = value
  end
end

function is_right(status, _, body)
  return status == 200 and body:find(expected, 1, true)
end
