-- A script with no locals: every variable and function is a global, among several hundred others.

for i = 1, 400 do _G["setting_" .. i] = i end

function next_random()
  seed = seed * 16807 % 2147483647
  return seed
end

function move()
  direction = next_random() % 4
  if direction == 0 then x = x + 1
  elseif direction == 1 then x = x - 1
  elseif direction == 2 then y = y + 1
  else y = y - 1 end
end

function record()
  distance = math.abs(x) + math.abs(y)
  farthest = math.max(farthest, distance)
  if distance > setting_25 then
    x, y, escapes = 0, 0, escapes + 1
    _G["escape_" .. escapes % 50] = steps
  end
end

seed, x, y, farthest, escapes, steps = 42, 0, 0, 0, 0, 0
while steps < 2500000 do
  move()
  record()
  steps = steps + 1
end
print(string.format("%d %d %d %d %d", x, y, farthest, escapes, escape_7))
