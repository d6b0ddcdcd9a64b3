-- Times the compilation of a 20,000-line file.

local LINES, REPEATS = 20000, 20

local path = os.tmpname()
assert(io.open(path, "wb")):write(require("sources").module(LINES)):close()

local best, chunk = math.huge, nil
for _ = 1, REPEATS do
  collectgarbage()
  local start = os.clock()
  chunk = assert(loadfile(path))
  best = math.min(best, os.clock() - start)
end
os.remove(path)

assert(chunk().total_7({}, {}).id == 7)
print("a 20,000-line file, CPU ms", best * 1e3)
