-- For wrk: looks up random customers. The arguments are how many there are, and "skewed" for
-- Zipf's law.
local customers, is_skewed

function init(arguments)
  customers = tonumber(arguments[1])
  is_skewed = arguments[2] == "skewed"
  math.randomseed(os.time())
end

function request()
  local id = is_skewed and math.floor(customers ^ math.random()) or math.random(customers)
  return "GET /v1/views/customer_totals/" .. id .. " HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
end

function done(summary)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests .. " " .. failures)
end
