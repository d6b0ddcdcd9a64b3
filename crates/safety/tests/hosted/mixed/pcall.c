/* The module `pcall`, which is a function that does what Lua's does. */

#include <stdint.h>

typedef struct lua_State lua_State;
typedef int (*Continuation)(lua_State *, int status, intptr_t context);

int lua_gettop(lua_State *);
int lua_pcallk(lua_State *, int arguments, int results, int handler, intptr_t, Continuation);
void lua_pushboolean(lua_State *, int);
void lua_pushcclosure(lua_State *, int (*)(lua_State *), int upvalues);
void lua_rotate(lua_State *, int index, int count);
void luaL_checkany(lua_State *, int index);
void luaL_checkstack(lua_State *, int slots, const char *message);

enum { STATUS_YIELD = 1, ALL_RESULTS = -1 };

/* The stack has the results or the error, and nothing else. */
static int add_verdict(lua_State *L, int status, intptr_t context) {
  luaL_checkstack(L, 1, "results");
  lua_pushboolean(L, status <= STATUS_YIELD);
  lua_rotate(L, 1, 1);
  return lua_gettop(L);
}

static int protected_call(lua_State *L) {
  luaL_checkany(L, 1);
  return add_verdict(L, lua_pcallk(L, lua_gettop(L) - 1, ALL_RESULTS, 0, 0, add_verdict), 0);
}

int luaopen_pcall(lua_State *L) {
  lua_pushcclosure(L, protected_call, 0);
  return 1;
}
