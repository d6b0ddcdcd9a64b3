print(require("module").push_and_read(10000000))
