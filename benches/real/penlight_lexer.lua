-- Penlight: splits Lua and C sources into tokens.

local lexer = require("pl.lexer")

local LUA = [==[
-- Adds up the orders of one customer.
local function total_@(orders, name)
  local sum, seen = 0x10 + @.5e3, { "a\"b", 'c', [[long text]] }
  for i, order in ipairs(orders) do
    if order.customer.name == name and order.id ~= @ then sum = sum + #order.items * 2 .. "" end
  end
  return sum >= 10 or nil, ...
end
]==]
local C = [[
/* Finds the largest element. */
static int largest_@(const int *items, unsigned count) {
  int best = -@; // so far
  for (unsigned i = 0; i < count; i++) { if (items[i] >= best && items[i] != 0x7f) best = items[i]; }
  return printf("%d\n", best);
}
]]

local function tally(scan, template)
  local parts = {}
  for i = 1, 420 do parts[i] = template:gsub("@", tostring(i)) end
  local counts, tokens = {}, 0
  for kind in scan(table.concat(parts), {}, { number = true, string = true }) do
    counts[kind], tokens = (counts[kind] or 0) + 1, tokens + 1
  end
  print(tokens, counts.keyword, counts.iden, counts.number, counts.string, counts.comment)
end

tally(lexer.lua, LUA)
tally(lexer.cpp, C)
