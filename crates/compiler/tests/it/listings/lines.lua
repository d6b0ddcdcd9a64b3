local a
local b
if
  a
then
  b = a[1]
  +
  a[2]
end
f
(
  a,
  b.c
)
