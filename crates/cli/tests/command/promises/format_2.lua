-- Returns the function of format_2.chunk: a data file, whose last entries are packed.
local ENTRIES = [[
  -7, 1099511627776, 9007199254740993, -0.5, "text", true, false, {}, { 1, nil, 3 },
  { name = "first", [2.5] = "float", [true] = "truth", [-1] = "minus", inner = { name = "second" } },
]]
return assert(load("local data = {" .. ("0,"):rep(2100) .. ENTRIES:rep(3) .. [[ last = "end" }
  local record = data[#data]
  print(#data, data.last, table.unpack(data, #data - 9, #data - 3))
  print(next(data[#data - 2]), table.unpack(data[#data - 1], 1, 3))
  print(record.name, record[2.5], record[true], record[-1], record.inner.name)
]], "=format_2"))
