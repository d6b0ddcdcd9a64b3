-- Each line is the body of a loop. `i` is an integer, `x` a float, and `any` is each by turns.

-- Moves and operators
local a, b, c = i, 7, counter; local d, e, f; counter = a
r = i + i; r = i - 1; r = i * x; r = x / i; r = x + x; r = 2 - i; r = 2 / x; r = i / 0.5; r = x * 2; r = i / 2; r = x + i
r = i % i; r = i % 5; r = i % 4; r = i // 2; r = x % x; r = x // x; r = x ^ x; r = i ^ 2
r = i & i; r = i | 1; r = i ~ i; r = i << i; r = i >> 1; r = 1 << i
r = any + any; r = any - 1; r = 1 - any; r = any * any; r = any / any; r = any % 2; r = any // 2; r = any ^ any
r = overloaded + i; r = 1 + overloaded; r = native + native; r = "1" + i
r = -i; r = -x; r = ~i; r = not i; r = #list; r = #"text"
r = i == i; r = i < i; r = x <= x; r = x < 2; r = 2 < x; r = any < any; r = any <= 1; r = 1 < any; r = i < x
if i == 3 and r ~= false and x ~= "name" and list ~= map and x ~= 2.5 and any ~= i and x ~= 1 then r = 1 end
if i < 5 and 1 < i and i <= i and x < 9 and not (x > x) and i then r = 1 else r = 2 end
local a, b = "a", "b"; if a < b then r = a <= b end
r = overloaded < overloaded; r = #overloaded; r = overloaded(1)
r = -overloaded; r = overloaded <= i; r = overloaded == twin; r = overloaded .. i; r = long < longer; r = long == longer

-- Tables
r = object.field; r = object.inherited; r = object.absent; r = map.field; r = map.absent; r = math.pi; r = absent
r = host_object.number; r = host_object.text; r = host_object.absent; host_object:touch(); r = host_object:look()
r = Class.inherited; r = Class.absent; r = overloaded.field; r = native.field; r = overloaded[i]
object:method(); object:inherited(); map:method(); ("text"):len()
local it = shapes[turn % 8 + 1]; r = it.field; r = it.inherited; it:method(); it:inherited(); it.field = i
r = list[i]; r = list[1]; r = list[9]; r = map[0]; r = map[x]; r = map[list]; r = map[true]; r = object[x]
local key = "field"; r = object[key]; r = map[key]; object[key] = i; map[key] = i; key = "inherited"; r = object[key]
object.field = i; object.field = nil; r = object.field; object.field = 1; map.field = nil; map.field = i; map.field = 2
list[i] = i; list[1] = 1; list[2] = nil; list[2] = i; list[5] = i; list[5] = nil; r = #list
map[0] = i; map[x] = i; map[list] = 1; map[true] = i; global = i; Class.other = i; overloaded.field = i
local t = {}; t.a = i; t.b = 1; t.c = t; t.d = i; t.e = i; t[1] = i; t[2] = t; list[1] = t; counter = t
r = { a = i }; r = { i, i }; r = { all(i, i) }; r = { 1, 2, 3, 4, 5, 6, 7, 8, 9 }; r = { __index = Class }
map[-2] = i; map[-3] = i; map[-4] = i; map[-3] = list; r = map[-4]
r = list[x * 2]; list[x * 2] = i; r = proxy[1]; r = proxy[i]; proxy.field = i; proxy[i] = 1; map[long] = i; r = map[long]; r = long .. "a"
list[#list + 1] = i; list[#list] = nil; r = #list; table.insert(object, i); table.remove(object)
r = "a" .. i; r = r .. x .. r

-- Calls
nothing(); one(i); r = one(i); r = one(); r = nothing(); r = two(one(i)); local a, b, c = two(i, i)
r = all(i, i); all(all(all())); callees[turn % 4 + 1](i); callees[turn % 4 + 1](all(i))
local a = i; r = function() return a, counter end; r()
local function capturing(a) r = function() return a end; return a end; capturing(i)
local function tail(a) return one(a) end; local function open(...) return all(...) end; tail(i); open(i)
local function closing(a) r = function() return a end; return one(a) end; closing(i)
do local a <close> = overloaded end; local function guarded(...) local a <close> = overloaded; return ... end; guarded(i)
local function varied() return callees[turn % 4 + 1](i) end; varied()
local function pick(...) local a, b = ...; return select("#", ...), select(2, ...), (select(1, ...)) end; pick(i, i)
pcall(one, i); r = all(pcall(two, i)); pcall(type, i); pcall(error); xpcall(one, one)
r = math.sin(x); r = all(math.modf(x)); r = tostring(i); r = select(1, i)

-- Builtins
assert(i); type(i); rawget(map, 0); rawequal(map, map); rawlen(list); getmetatable(object); setmetatable({}, Class)
math.floor(x); math.ceil(x); math.abs(x); math.sqrt(x); math.min(i, x); math.max(i, x); math.max(i, i, i)
string.byte("ab", 1); string.sub("abc", 1, 2); string.sub("abc", 1, 1); string.len("a"); string.char(97)
rawset(map, 0, i); next(map); tonumber(i); tonumber("1"); string.byte("ab", 1, 2); string.char(97, 98); r = math.random(i)
table.insert(list, i); table.remove(list); table.insert(list, 1, i); table.remove(list, 1); table.unpack(list)

-- Loops
for _ = 1, 2 do end; for _ = 2, 1 do end; for _ = 1, 5, 2 do end; local n = 0; while n < 2 do n = n + 1 end
for _ = 1.0, 3 do end; for _ = any, 3 do end; for _ = 1, 0.5 do end
for _ in ipairs(list) do end; for _ in pairs(list) do end; for _ in pairs(object) do end; for _ in pairs(map) do end
table.sort({ 2, i, 1, 3 }, function(a, b) return a < b end); r = ("ab"):gsub(".", function(c) return c end); r = math.sin(x)
local p = setmetatable({}, { __index = function(_, n) return list[n] end }); r = table.unpack(p, 1, 2); for _ in ipairs(p) do end
for _ in next, map, 0 do end; for _ in ipairs(object) do end; for _, _, _ in pairs(list) do end
for _ in nothing do end; for _ in all, i do break end; for _ in generator do break end; for _ in ("ab"):gmatch(".") do end

-- Coroutines
generator(); r = all(generator(i)); coroutine.resume(thread); r = all(coroutine.resume(thread, i)); coroutine.status(thread)
coroutine.resume(coroutine.create(one), i); coroutine.wrap(all)(i); pcall(generator)

-- While the collector is marking
if turn == 1 then begin_marking() end; counter = list; list[1] = map; object.field = map; map.field = list
if turn % 1000 == 1 then begin_marking() end; local t = { list }; t.a = t; r = function() return t end
