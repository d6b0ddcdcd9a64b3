-- Finishes an isolated environment, which starts as a deep copy of the globals.
-- `copies` maps each shared table to this environment's copy of it.
local env, loaded, copies, copy, adopt, lock_module = ...
local error, select, type = env.error, env.select, env.type

env.debug, env.io, env.dofile, env.loadfile = nil
loaded.debug, loaded.io = nil

local os = loaded.os
if os then
  os.execute, os.exit, os.getenv, os.remove, os.rename, os.setlocale, os.tmpname = nil
end
if loaded.math then
  loaded.math.randomseed = nil
end

local collectgarbage = env.collectgarbage
if collectgarbage then
  function env.collectgarbage(option)
    if option ~= "count" then
      error("only collectgarbage('count') is allowed in an isolated environment", 2)
    end
    return collectgarbage(option)
  end
end

local load = env.load
if load then
  function env.load(chunk, name, mode, ...)
    if select("#", ...) == 0 then
      return load(chunk, name, mode, env)
    end
    return load(chunk, name, mode, ...)
  end
end

local package = loaded.package
if package and not type then
  env.require, env.package, loaded.package = nil
elseif package then
  -- The first searcher finds the host's preloaded modules. The others compile a new chunk.
  local searchers, preload = package.searchers, {}
  package.searchers, package.searchpath, package.loadlib, package.path, package.cpath = nil
  package.preload = preload

  local function run(name)
    if preload[name] then
      return preload[name](name, ":preload:")
    end
    for position = 1, #searchers do
      local loader, origin = searchers[position](name)
      if type(loader) == "function" then
        if position == 1 then
          return copy(loader(name, origin), copies)
        end
        adopt(loader, env)
        return loader(name, origin)
      end
    end
    error("module '" .. name .. "' not found", 3)
  end

  function env.require(name)
    if type(name) ~= "string" then
      error("bad argument #1 to 'require' (string expected, got " .. type(name) .. ")", 2)
    end
    if not loaded[name] then
      local _ <close> = lock_module(loaded, name)
      -- Another task may have loaded it meanwhile.
      local module = loaded[name] or run(name)
      if not loaded[name] then
        loaded[name] = module == nil or module
      end
    end
    return loaded[name]
  end
end
