-- For wrk: counts the replies that a script's `is_right(status, headers, body)` accepts, those that
-- shed load, and the rest, and prints them as JSON.

local threads = {}
right, shed, wrong = 0, 0, 0

function setup(thread)
  table.insert(threads, thread)
end

function response(status, headers, body)
  if is_right(status, headers, body) then
    right = right + 1
  elseif status == 503 and headers["retry-after"] then
    shed = shed + 1
  else
    wrong = wrong + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local all_right, all_shed, all_wrong = 0, 0, errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    all_right = all_right + thread:get("right")
    all_shed = all_shed + thread:get("shed")
    all_wrong = all_wrong + thread:get("wrong")
  end
  print(string.format('{"right":%d,"shed":%d,"wrong":%d,"seconds":%f,"p99_millis":%f}',
    all_right, all_shed, all_wrong, summary.duration / 1e6, latency:percentile(99) / 1e3))
end
