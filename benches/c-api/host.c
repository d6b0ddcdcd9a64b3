/* A host that calls a Lua function over and over. */

#include <stdio.h>

#include "lauxlib.h"
#include "lua.h"

int main(void) {
  lua_State *L = luaL_newstate();
  lua_Integer sum = 0;
  if (luaL_dostring(L, "return function(a, b) return a + b end")) return 1;
  for (lua_Integer turn = 0; turn < 10000000; turn++) {
    lua_pushvalue(L, 1);
    lua_pushinteger(L, sum);
    lua_pushinteger(L, turn);
    if (lua_pcall(L, 2, 1, 0) != LUA_OK) return 1;
    sum = lua_tointeger(L, -1);
    lua_pop(L, 1);
  }
  printf("%lld\n", sum);
  lua_close(L);
  return 0;
}
