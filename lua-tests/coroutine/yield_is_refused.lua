-- Where a yield would cross a library function that cannot be suspended.
local yield = coroutine.yield
local function attempt(name, f) print(name, coroutine.resume(coroutine.create(f))) end
local function with(event) return setmetatable({}, { [event] = function() return yield("yielded") end }) end
attempt("sort", function() table.sort({ 3, 2, 1 }, yield) end)
attempt("gsub", function() ("x"):gsub(".", yield) end)
attempt("gsub table", function() ("x"):gsub(".", with("__index")) end)
attempt("tostring", function() tostring(with("__tostring")) end)
attempt("format", function() ("%s"):format(with("__tostring")) end)
attempt("concat", function() table.concat(with("__index"), "", 1, 1) end)
attempt("unpack", function() table.unpack(with("__len")) end)
attempt("insert", function() table.insert(with("__newindex"), 1) end)
attempt("ipairs", function() for _ in ipairs(with("__index")) do end end)
attempt("require", function() package.preload.m = yield require("m") end)
attempt("load", function() return load(yield) end)
attempt("pairs may", function() pairs(with("__pairs")) end)
attempt("isyieldable", function() return (("x"):gsub(".", function() return tostring(coroutine.isyieldable()) end)) end)
attempt("an inner coroutine may", function() return (("x"):gsub(".", coroutine.wrap(function() yield("inner") end))) end)
attempt("afterwards", function() pcall(table.sort, { 3, 2, 1 }, yield) yield("yielded") end)
