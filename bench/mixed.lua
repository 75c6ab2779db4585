-- For wrk: mostly lookups, with scans, batches and strong reads. The argument is how many customers.
dofile(debug.getinfo(1, "S").source:match("@(.*/)") .. "lookups.lua")

local lookup, read_arguments = request, init
local customers

function init(arguments)
  read_arguments(arguments)
  customers = tonumber(arguments[1])
end

function request()
  local draw = math.random(1000)
  if draw > 21 then
    return lookup()
  end
  local id = math.random(customers)
  if draw > 11 then
    return wrk.format("GET", "/v1/views/customer_totals?limit=20&id=gte." .. id)
  elseif draw > 1 then
    local one = '{"view":"customer_totals","key":[%d]}'
    local body = '{"lookups":[' .. one:format(id) .. "," .. one:format(1) .. "]}"
    return wrk.format("POST", "/v1/lookup", { ["Content-Type"] = "application/json" }, body)
  end
  return wrk.format("GET", "/v1/views/customer_totals/" .. id .. "?consistency=strong")
end
