-- For wrk: polls the ledger's change feed, each time with the last cursor that it gave.

dofile("tally.lua")

local since = "null"

function init()
  wrk.method = "POST"
  wrk.headers["Cookie"] = "1"
  wrk.headers["Content-Type"] = "application/json"
end

function request()
  return wrk.format(nil, nil, nil, '{"since":' .. since .. "}")
end

function is_right(status, _, body)
  since = body:match('"cursor":("[^"]+")') or since
  return status == 200 and body:find('"touches":[]', 1, true)
end
