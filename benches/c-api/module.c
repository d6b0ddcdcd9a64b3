/* The C functions that the programs of this folder call. */

#include "lauxlib.h"
#include "lua.h"

static int add(lua_State *L) {
  lua_pushinteger(L, luaL_checkinteger(L, 1) + luaL_checkinteger(L, 2));
  return 1;
}

/* Pushes and reads a value of each simple type, as many times as its argument says. */
static int push_and_read(lua_State *L) {
  lua_Integer turns = luaL_checkinteger(L, 1), sum = 0;
  for (lua_Integer turn = 0; turn < turns; turn++) {
    size_t length;
    lua_pushinteger(L, turn);
    lua_pushnumber(L, 0.5);
    lua_pushboolean(L, turn & 1);
    lua_pushlstring(L, "some text", 1 + (turn & 7));
    lua_pushvalue(L, 2);
    lua_tolstring(L, -2, &length);
    sum += lua_tointeger(L, -1) + (lua_Integer)(2 * lua_tonumber(L, 3)) + lua_toboolean(L, 4);
    sum += lua_type(L, 5) + (lua_Integer)length + lua_gettop(L);
    lua_pop(L, 5);
  }
  lua_pushinteger(L, sum);
  return 1;
}

/* Reads and writes fields and items of the table that is its second argument. */
static int use_table(lua_State *L) {
  lua_Integer turns = luaL_checkinteger(L, 1), sum = 0;
  for (lua_Integer turn = 0; turn < turns; turn++) {
    lua_pushinteger(L, turn);
    lua_setfield(L, 2, "count");
    lua_getfield(L, 2, "count");
    lua_rawseti(L, 2, 1 + (turn & 63));
    lua_rawgeti(L, 2, 1 + (turn & 63));
    lua_getfield(L, 2, "step");
    sum += lua_tointeger(L, -1) + lua_tointeger(L, -2);
    lua_pop(L, 2);
  }
  lua_pushinteger(L, sum);
  return 1;
}

static int advance(lua_State *L) {
  lua_Integer *counter = luaL_checkudata(L, 1, "bench.Counter");
  lua_pushinteger(L, *counter += luaL_optinteger(L, 2, 1));
  return 1;
}

static int new_counter(lua_State *L) {
  *(lua_Integer *)lua_newuserdatauv(L, sizeof(lua_Integer), 0) = 0;
  luaL_setmetatable(L, "bench.Counter");
  return 1;
}

int luaopen_module(lua_State *L) {
  static const luaL_Reg functions[] = {{"add", add},         {"push_and_read", push_and_read},
                                       {"advance", advance}, {"new_counter", new_counter},
                                       {"use_table", use_table}, {NULL, NULL}};
  luaL_newlib(L, functions);
  luaL_newmetatable(L, "bench.Counter");
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
  return 1;
}
