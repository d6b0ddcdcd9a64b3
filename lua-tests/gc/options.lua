-- The options of `collectgarbage`.
print(collectgarbage(), collectgarbage("collect"), math.type(collectgarbage("count")), collectgarbage("isrunning"))
print(collectgarbage("stop"), collectgarbage("isrunning"), collectgarbage("restart"), collectgarbage("isrunning"))
collectgarbage("incremental")
print(collectgarbage("generational"), collectgarbage("generational"), collectgarbage("incremental", 200, 100), collectgarbage("incremental"))
print(collectgarbage("setpause", 160), collectgarbage("setpause", 200), collectgarbage("setstepmul", 400), collectgarbage("setstepmul", 100))
repeat local finished = collectgarbage("step") until finished
print(pcall(collectgarbage, "sweep"))
