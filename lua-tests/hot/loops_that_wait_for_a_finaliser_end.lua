-- A loop makes garbage until a finaliser has run, though none of that garbage need be allocated.
local loops = {
  "local a = {}",
  "local a = { x = 1 }; a.x = a.x + 1",
  "local f = function() return done end; f()",
  "last = {}",
  "last = function() return done end",
}
local template = [[
  local is_old = ...
  local done, last = false, nil
  last = setmetatable({}, { __gc = function() done = true end })
  if is_old then collectgarbage() end
  last = nil
  local turns = 0
  repeat %s; turns = turns + 1 until turns > 5000 and done
  return done
]]
for _, mode in ipairs { "incremental", "generational" } do
  collectgarbage(mode)
  for _, body in ipairs(loops) do
    -- Only a major cycle finds an old object, and garbage alone never starts one in the reference.
    print(mode, body, assert(load(template:format(body)))(mode == "incremental"))
  end
end

-- This function is too long to be inlined, and its table is in scope until it returns.
local long = assert(load("local x = ... local t = { x } " .. ("x = x + t[1] "):rep(40) .. "return x"))
for i = 1, 20000 do long(i) end
local done = false
setmetatable({}, { __gc = function() done = true end })
repeat long(1) until done
print(done)
