-- Runs luacheck's own command on the longest of its dependencies, and on itself.
local function folder_of(module) return (assert(package.searchpath(module, package.path)):gsub("/[^/]*$", "")) end
arg = { "--no-config", "--no-color", "-qqq", package.searchpath("argparse", package.path), folder_of "luacheck.main" }

-- It exits with a failure when it has warnings.
local exit = os.exit
os.exit = function() exit(true) end
require "luacheck.main"
