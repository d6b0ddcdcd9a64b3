-- A bad argument is blamed on the function as the caller named it.
for _, source in ipairs {
  "string.rep()", "local r = string.rep r('x', {})", "('x'):rep({})", "local t = { rep = string.rep } t:rep(1)",
  "alias = math.floor alias('x')", "math.floor(nil)", "math.floor()", "string.char(1.5)", "string.char('x')", "string.char(256)",
  "for _ in string.rep do end", "return setmetatable({}, { __add = string.rep }) + 1", "return setmetatable({}, { __index = string.rep }).x",
  "table.sort({ 1, 2, 3 }, table.sort)", "io.stdout.write(1)", "io.stdout:seek(false)", "return string.rep()", "ipairs()", "setmetatable({})",
} do
  print(select(2, pcall(assert(load(source, "=s")))))
end
