do local plain = 1 end
do local captured; f(function() return captured end) end
while x do
  local file <close> = open()
  if done then break end
  if last then return f() end
end
::again::
local cell
g = function() return cell end
if x then goto again end
