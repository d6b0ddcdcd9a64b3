require("support").try "getchar"
print(io.read())
dofile()
