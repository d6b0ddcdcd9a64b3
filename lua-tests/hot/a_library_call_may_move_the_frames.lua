-- A collection shrinks the thread's frames while a hot function waits for it.
local function deep(n) if n == 0 then return 0 end return 1 + deep(n - 1) end
local function collect(option) local result = collectgarbage(option) return result end
local sum = 0
for turn = 1, 3000 do
  if turn % 1000 == 0 then sum = sum + deep(5000) end
  collect(({ [true] = "collect", [false] = "isrunning" })[turn % 1000 == 0])
end
print(sum)
