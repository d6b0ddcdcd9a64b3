-- A metamethod that was absent while a site ran hot takes effect however it is added.
local cases = {
  { "__index", "return a.x" }, { "__index", "return a[1]" }, { "__len", "return #a" }, { "__eq", "return a == b" }, { "__call", "return a()" },
  { "__add", "return a + 1" }, { "__newindex", "a[1] = 1 return rawget(a, 1), rawset(a, 1, nil) and nil" },
  { "__index", "for _, v in ipairs(a) do return v end" }, { "__len", "return (select('#', table.unpack(a)))" },
}
local setters = {
  function(mt, event, f) load("local mt, f = ... mt." .. event .. " = f")(mt, f) end, function(mt, event, f) mt[event] = f end, rawset,
}
for _, case in ipairs(cases) do
  local site, row = load("local a, b = ... " .. case[2]), {}
  for _, set in ipairs(setters) do
    local mt = {}
    local a, b = setmetatable({}, mt), setmetatable({}, mt)
    for step = 1, 4 do
      local ok, first = pcall(site, a, b)
      for _ = 1, 30 do assert(select(2, pcall(site, a, b)) == first) end
      row[#row + 1] = ok and tostring(first) or "error"
      set(mt, case[1], step % 2 == 1 and function() return step + 1 end or nil)
    end
  end
  print(case[1], table.concat(row, " "))
end
