-- `len`, `rep`, `reverse`, `upper` and `lower` work on bytes.
print(("a\0b"):len(), string.len(100), ("é"):len(), ("a\0b"):reverse() == "b\0a", (""):reverse())
print(("Mixed 1 é"):upper(), ("Mixed 1 É"):lower(), ("\xe9"):upper() == "\xe9")
print(("ab"):rep(3), ("ab"):rep(3, ", "), ("ab"):rep(1, "-"), ("ab"):rep(0, "-"), ("ab"):rep(-1), (""):rep(3, "-"), #(""):rep(1000))
print(pcall(string.rep, "ab", math.maxinteger)) print(pcall(string.rep, "a", math.maxinteger, "b"))
print(pcall(string.upper)) print(pcall(string.len, {}))
