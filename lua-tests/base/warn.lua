-- `warn` checks its arguments even while warnings are off.
print(pcall(warn, "silent", " by default"))
print(pcall(warn, "@unknown"))
print(pcall(warn)) print(pcall(warn, "text", {}))
