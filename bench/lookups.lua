-- For wrk: looks up uniformly random customers. The argument is how many there are.
local customers

function init(arguments)
  customers = tonumber(arguments[1])
  math.randomseed(os.time())
end

function request()
  return "GET /v1/views/customer_totals/" .. math.random(customers)
    .. " HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
end

function done(summary)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests .. " " .. failures)
end
