-- Variable arguments keep their count and their nils.
local function all(...) return select("#", ...), ... end
print(all()) print(all(nil)) print(all(nil, nil, 3, nil))
local function split(a, b, ...) local c, d = ... return a, b, c, d, select("#", ...) end
print(split()) print(split(1)) print(split(1, 2, 3)) print(split(1, 2, 3, 4, 5))
local function positions(...) return (...), #{ ... }, #{ ..., "end" }, ... end
print(positions("a", "b", "c"))
local function grow(n, ...) if n == 0 then return select("#", ...), (select(-1, ...)) end return grow(n - 1, n, ...) end
print(grow(300))
print(select("#", all(table.unpack({}, 1, 1000))))
local function nested(...) return (function(...) return ... end)("inner", ...) end
print(nested(1, 2))
print(load("return ...")(1, nil, 3))
print(load("return function() return ... end", "=s"))
