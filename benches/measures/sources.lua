-- module: writes Lua source of a given length, for the compiler to work on.

local FUNCTION = [[
-- Totals the entries of kind @ that pass the filter.
function M.total_@(entries, options)
  local sum, names = 0.0, {}
  local limit = options.limit or @
  for index, entry in ipairs(entries) do
    if entry.kind == "kind_@" and entry.weight <= limit then
      sum = sum + entry.weight * (index % 7) - @.5
      names[#names + 1] = string.format("%s:%d", entry.name, index)
    elseif not entry.hidden then
      options.log:write("skipped ", entry.name .. "/" .. index)
    end
  end
  while sum > limit do
    sum = sum / 2
  end
  table.sort(names, function(a, b) return #a < #b end)
  local result = { sum = sum, names = names, id = @, flags = { true, false, "f@" } }
  return result, limit
end

]]
local LINES_PER_FUNCTION = select(2, FUNCTION:gsub("\n", ""))

local sources = {}

--- A module of `lines` lines of ordinary code.
function sources.module(lines)
  local parts = {}
  for i = 1, lines // LINES_PER_FUNCTION do
    parts[i] = FUNCTION:gsub("@", i)
  end
  return "local M = {} " .. table.concat(parts) .. "return M"
end

--- One condition with `terms` operands.
function sources.and_chain(terms)
  return "local a = ... if a" .. (" and a"):rep(terms - 1) .. " then return true end"
end

return sources
