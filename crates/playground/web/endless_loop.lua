-- A script runs a slice at a time, so even this one leaves the page alive. Stop ends it.

local _ <close> = setmetatable({}, { __close = function() print("cleaned up") end })

print("spinning")
while true do end
