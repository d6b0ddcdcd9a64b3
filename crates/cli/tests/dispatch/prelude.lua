-- What the statements work on. Each is an upvalue of their loop, and some are also its locals.

local function nothing() end
local function one(a) return a end
local function two(a, b) return a, b end
local function all(...) return ... end

local Class = { inherited = one }
Class.__index = Class
local Overloaded = { __add = one, __index = one, __newindex = nothing, __lt = one, __call = one, __len = one }
Overloaded.__unm, Overloaded.__le, Overloaded.__eq, Overloaded.__concat, Overloaded.__close = one, one, one, one, one
local twin, proxy = setmetatable({}, Overloaded), setmetatable({}, { __index = { 1 }, __newindex = {} })
local long, longer = ("x"):rep(50), ("x"):rep(49) .. "y"
local overloaded = setmetatable({}, Overloaded)
local native = setmetatable({}, { __index = rawget, __add = rawequal })

local list = { 10, 20, 30, 40 }
local object = setmetatable({ field = 1, method = one }, Class)
local map = { [0] = 1, [1.5] = 2, [list] = 3, field = 4, method = one }
local mixed = { 1, 2.5 }
local shapes = {}
for i = 1, 8 do shapes[i] = setmetatable({ ["key" .. i] = i, field = i, method = one }, Class) end
local callees = { one, all, type, nothing }
local counter = 0

local function forever() while true do coroutine.yield(counter) end end
local generator, thread = coroutine.wrap(forever), coroutine.create(forever)

local function begin_marking()
  collectgarbage()
  collectgarbage("step")
end
