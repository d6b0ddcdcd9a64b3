-- module: fails when `require.lua` loads it.
error("this module is broken")
