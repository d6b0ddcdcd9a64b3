-- Penlight: classes, lists, sets, ordered maps and string helpers, used to build a concordance.

local class, List, Set, OrderedMap = require("pl.class"), require("pl.List"), require("pl.Set"), require("pl.OrderedMap")
local stringx, sample = require("pl.stringx"), require("sample")

local Entry = class()
function Entry:_init(word) self.word, self.lines = word, List() end
function Entry:describe() return stringx.ljust(self.word, 14, ".") .. self.lines:slice(1, 5):join(",") end

local Name = class(Entry)
function Name:_init(word) self:super(stringx.title(word)) end

local lines = List(sample.orders(400)):map(function(order)
  return ("  %s ordered %s in %s "):format(order.customer.name, order.items[1].code, order.customer.tags[2])
end)
local ignored = Set({ "in", "ordered" })

local report
for _ = 1, 60 do
  local index = OrderedMap()
  for number, line in ipairs(lines) do
    for word in stringx.split(stringx.strip(line)):filter(function(word) return not ignored[word] end):iter() do
      if not index:get(word) then index:set(word, stringx.startswith(word, "item") and Name(word) or Entry(word)) end
      index:get(word).lines:append(number)
    end
  end
  report = index:values():map(Entry.describe):sort():join("\n")
end
print(#report, sample.checksum(report))
