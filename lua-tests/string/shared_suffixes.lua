-- A long suffix is a string like any other, whatever becomes of the one that it was cut from.
local function numbers(first)
  local words = {}
  for i = first, 1000 do words[#words + 1] = i .. " " end
  return table.concat(words)
end

local rest, kept = numbers(1), {}
for i = 1, 999 do
  rest = i % 2 == 0 and rest:sub(rest:find(" ") + 1) or rest:match("^%d+ (.*)")
  if i % 150 == 0 then kept[i + 1] = rest end
end
print(rest)
collectgarbage()

for first = 151, 901, 150 do
  local suffix, copy = kept[first], numbers(first)
  local sum = 0
  for _ = 1, 3 do
    for i = 1, #suffix do sum = sum + suffix:byte(i) * i + #suffix:sub(i, i) end
  end
  print(#suffix, sum, suffix == copy, ({ [copy] = "same key" })[suffix], suffix < copy .. "x", suffix .. "" == copy, suffix:sub(-5))
end
print(load((("-"):rep(3000) .. "return" .. (" "):rep(3000) .. "42"):sub(3001))())

-- A short rest does not keep a huge text alive.
local before = collectgarbage("count")
rest = ("x"):rep(1 << 21):sub(2)
while #rest > 4000 do rest = rest:sub(#rest // 4) end
collectgarbage()
print(collectgarbage("count") - before < 100)
