-- `find`, `match` and others run with no frame in their common cases. Their results vary in number,
-- and so do the values that constructors, calls, returns and `...` then take.
local SUBJECTS = { "key = value", "", "x=1", "no pair here", ("long "):rep(20) .. "=end", 12.5 }
local PATTERNS = { "=", "(%w+)%s*=%s*(%w+)", "^%a+", "()=()", "(.)(.)(.)(.)(.)(.)", "(.*)=", "" }

local function show(...)
  local texts = table.pack(...)
  for i = 1, texts.n do texts[i] = tostring(texts[i]) end
  return table.concat(texts, ",")
end
local function found(subject, pattern, init) return string.find(subject, pattern, init) end
local function passed(...) return "<", ... end

local sum = 0
local function add(text)
  for i = 1, #text do sum = (sum * 31 + text:byte(i)) % 1000000007 end
end

-- Each round widens the choice, so that compiled code meets new numbers of values.
for patterns = 1, #PATTERNS do
  for i = 1, 600 do
    local subject, pattern = SUBJECTS[i % #SUBJECTS + 1], PATTERNS[i // 7 % patterns + 1]
    local init = i % 5 == 0 and i % 31 - 15 or nil
    local list = { 0, string.find(subject, pattern, init) }
    add(show(list[2], list[3], list[4]) .. show(passed(found(subject, pattern, init))))
    local first, second, third = string.match(subject, pattern, init)
    add(show(first, second, third, string.find(subject, pattern, 1, true)))
    add(show(tonumber(first or ""), string.upper(subject), string.lower(subject)))
  end
  print(sum)
end

getmetatable("").__tostring = function(text) return "'" .. text .. "'" end
local quoted = tostring("a")
getmetatable("").__tostring = nil
print(quoted, pcall(tonumber))
print(pcall(string.find, "a", "(a"))
