-- module: loaded by `require.lua`.
greetings_loaded = (greetings_loaded or 0) + 1
return { arguments = table.concat({ ... }, " ") }
