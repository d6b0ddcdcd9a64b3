-- A call with no arguments has no first one.
local function nothing() end
debug.sethook(function()
  debug.sethook()
  local frame = debug.getinfo(2, "r")
  print(frame.ftransfer, frame.ntransfer)
end, "c")
nothing()
