-- Each operator finds its metamethod on either operand, and passes the operands in their order.
local mt = {}
local object = setmetatable({}, mt)
local function name(v) return v == object and "object" or tostring(v) end
for event in ("add sub mul div mod pow idiv band bor bxor shl shr concat unm bnot len"):gmatch("%a+") do
  mt["__" .. event] = function(a, b) return event .. "(" .. name(a) .. ", " .. name(b) .. ")", "dropped" end
end
for operator in ("+ - * / % ^ // & | ~ << >> .."):gmatch("%S+") do
  print(load(("local o, n = ... return o @ 1, 1 @ o, o @ 2.5, 1000 @ o, o @ n, n @ o, 'x' @ o, o @ -1"):gsub("@", { ["@"] = operator }), "=s")(object, 7))
end
print(-object, ~object, #object)
print(setmetatable({}, { __add = function() return "left wins" end }) + object)
