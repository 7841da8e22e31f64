-- For wrk: works like post.lua, and gives each request a new idempotency key.

dofile("post.lua")

local run, sent = os.time(), 0
local has_the_expected_text = is_right

function request()
  sent = sent + 1
  wrk.headers["Idempotency-Key"] = run .. "-" .. sent
  return wrk.format()
end

function is_right(status, headers, body)
  return has_the_expected_text(status, headers, body) and not headers["idempotent-replayed"]
end
