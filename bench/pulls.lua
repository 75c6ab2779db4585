-- For wrk: reads uniformly random profiles. The arguments are how many, and "pull" or "lookup".
local profiles, is_pull

function init(arguments)
  profiles = tonumber(arguments[1])
  is_pull = arguments[2] == "pull"
  math.randomseed(os.time())
end

function request()
  local id = "p" .. (math.random(profiles) - 1)
  if not is_pull then
    return "GET /v1/views/named/" .. id .. " HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
  end
  local body = '{"ksql":"SELECT * FROM named WHERE id = \'' .. id .. '\';"}'
  return "POST /query HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: " .. #body .. "\r\n\r\n" .. body
end

function done(summary)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.requests .. " " .. failures)
end
