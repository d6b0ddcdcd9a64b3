-- Goes before each twin's source. `try` notes what a call does, and returns that as `pcall` does.
local notes = {}
local function note(...)
  for i = 1, select("#", ...) do
    local value = select(i, ...)
    notes[#notes + 1] = math.type(value) and ("%q"):format(value) or tostring(value)
  end
  notes[#notes + 1] = ";"
  return ...
end
local function try(...) return note(pcall(...)) end
local function transcript() return table.concat(notes, " ") end
