-- For wrk: posts entries to the ledger, each under a new idempotency key.
-- Argument: the bearer token.

dofile("tally.lua")

local run, sent = os.time(), 0

function init(args)
  wrk.method = "POST"
  wrk.headers["Authorization"] = "Bearer " .. args[1]
  wrk.headers["Content-Type"] = "application/json"
  wrk.body = '{"memo":"Tea","amount":5}'
end

function request()
  sent = sent + 1
  wrk.headers["Idempotency-Key"] = run .. "-" .. sent
  return wrk.format()
end

function is_right(status, headers, body)
  return status == 200 and not headers["idempotent-replayed"] and body:find('{"request_id":"', 1, true)
end
