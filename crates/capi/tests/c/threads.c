/* A host whose OS threads share one state. It is valid as C and as C++. */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "ciranda.h"
#ifdef __cplusplus
extern "C" {
#endif
#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"
#ifdef __cplusplus
}
#endif

#define THREADS 4

static __thread int is_held;

static void require(int condition, const char *what) {
  if (condition) return;
  fprintf(stderr, "not so: %s\n", what);
  abort();
}

static void lock(void *mutex) {
  require(!is_held, "the lock is taken once");
  pthread_mutex_lock((pthread_mutex_t *)mutex);
  is_held = 1;
}

static void unlock(void *mutex) {
  require(is_held, "the lock is released by its holder");
  is_held = 0;
  pthread_mutex_unlock((pthread_mutex_t *)mutex);
}

static int finish(lua_State *L, int status, lua_KContext context) { return 1; }

static int apply(lua_State *L) {
  require(!is_held, "C code runs without the lock");
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_callk(L, lua_gettop(L) - 1, 1, 0, finish);
  return 1;
}

/* Only handing the lock on lets the first loop end. */
static const char WORK[] =
    "local sum = 0\n"
    "table.insert(arrived, true)\n"
    "while #arrived < ... do end\n"
    "for i = 1, 100 do\n"
    "  assert(select(2, pcall(apply, error, {i}))[1] == i and not pcall(apply, i))\n"
    "  sum = sum + #apply(function() return ('x'):rep(i) .. coroutine.yield(i) end)\n"
    "end\n"
    "return sum";

static void *work(void *thread) {
  lua_State *L = (lua_State *)thread;
  luaL_loadstring(L, WORK);
  lua_pushinteger(L, THREADS);
  int count, status;
  while ((status = lua_resume(L, NULL, 1, &count)) == LUA_YIELD) {
    lua_pop(L, count);
    lua_pushstring(L, "y");
  }
  require(status == LUA_OK, lua_tostring(L, -1));
  return NULL;
}

int main(void) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_t threads[THREADS];
  lua_State *L = luaL_newstate();
  require(ciranda_setlock(L, lock, unlock, &mutex) == 1, "a new state takes a lock");
  require(ciranda_setlock(L, lock, unlock, &mutex) == 0, "a state takes only one");
  luaL_openlibs(L);
  lua_register(L, "apply", apply);
  require(!luaL_dostring(L, "arrived = {}"), "the main thread runs code");
  for (int n = 0; n < THREADS; n++) pthread_create(&threads[n], NULL, work, lua_newthread(L));
  for (int n = 0; n < THREADS; n++) {
    pthread_join(threads[n], NULL);
    printf("%lld\n", lua_tointeger(lua_tothread(L, n + 1), -1));
  }
  lua_close(L);
  require(!is_held, "closing releases the lock");
  return 0;
}
