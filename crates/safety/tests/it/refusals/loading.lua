local source = "local a, b = ... return function() return { x = a, y = b, '" .. ("long "):rep(10) .. "' } end"
local made = assert(load(source))(1, 2)()
local reloaded = assert(load(string.dump(assert(load(source))), "dumped", "b"))(3, 4)()
local pieces, count = { "return ", "6 * ", "7" }, 0
local read = assert(load(function() count = count + 1 return pieces[count] end))()
package.preload.module = function(name) return { name = name } end
local _, problem = load("x = = 1")
assert(problem:find("unexpected symbol"), problem)
return table.concat({ made.x, reloaded.y, reloaded[1], read, require("module").name, debug.getinfo(1, "S").short_src }, " ")
