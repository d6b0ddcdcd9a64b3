print(require("module").use_table(8000000, { step = 2 }))
