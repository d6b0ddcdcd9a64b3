/* The least host: it runs the script that its argument names. */

#include <stdio.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

int main(int count, char **words) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  int has_failed = count != 2 || luaL_dofile(L, words[1]);
  if (has_failed) fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return has_failed;
}
