local a, b, c = ...
if a and not b or c > 1 then a = 1 elseif a ~= nil then a = 2 else a = 3 end
if a then if b then a = 4 else a = 5 end else a = 6 end
a = a or 1
a = b or a
local d = a < b and c or false
d = not (a >= b)
return a == 1 and not c and b
