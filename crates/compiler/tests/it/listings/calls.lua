local object, x = ...
f(x, g())
x = object:method "text"
f((g()), (...))
f { 1, name = x, [x] = true, g() }
function object.part:method(...) return self, ... end
return f(...)
