/* What only a host can do. Each scene prints what it sees. */

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

static void report(const char *scene, lua_State *L, int status) {
  printf("%s: status %d, top '%s'\n", scene, status, lua_gettop(L) ? lua_tostring(L, -1) : "none");
}

static void resume_the_main_thread(lua_State *L) {
  int count;
  lua_pushstring(L, "below");
  luaL_loadstring(L, "return coroutine.yield(... .. '1') .. coroutine.wrap(function() return 2 end)()");
  lua_pushstring(L, "first");
  report("yields", L, lua_resume(L, NULL, 1, &count));
  lua_pop(L, count);
  lua_pushstring(L, "second");
  report("returns", L, lua_resume(L, NULL, 1, &count));
  printf("%d of %d, above '%s'\n", count, lua_gettop(L), lua_tostring(L, 1));
  report("is main again", L, luaL_dostring(L, "return tostring(select(2, coroutine.running()))"));
  lua_settop(L, 0);
  luaL_loadstring(L, "error('failed', 0)");
  report("fails", L, lua_resume(L, NULL, 0, &count));
  report("is closed", L, lua_closethread(L, NULL));
  report("runs again", L, luaL_dostring(L, "return 'again'"));
}

static void reset_the_main_thread(lua_State *L) {
  (void)luaL_dostring(L, "return 1, setmetatable({}, {__close = function() error('closing', 0) end})");
  lua_toclose(L, -1);
  report("reset", L, lua_closethread(L, NULL));
  printf("%d\n", lua_gettop(L));
}

static jmp_buf recovery;

static int recover(lua_State *L) {
  report("panic", L, -1);
  longjmp(recovery, 1);
}

static void leave_a_panic(lua_State *L) {
  lua_atpanic(L, recover);
  if (!setjmp(recovery)) {
    (void)luaL_dostring(L, "return setmetatable({}, {__close = print, __tostring = function() return 'closed' end})");
    lua_toclose(L, -1);
    luaL_loadstring(L, "error('unprotected', 0)");
    lua_call(L, 0, 0);
  }
  if (!setjmp(recovery)) luaL_checkinteger(L, 5);
  lua_closethread(L, NULL);
  report("runs again", L, luaL_dostring(L, "return 'again'"));
}

static lua_State *interrupted;

static void stop(lua_State *L, lua_Debug *record) {
  (void)record;
  lua_sethook(L, NULL, 0, 0);
  lua_pushstring(L, "stopped");
  lua_error(L);
}

static void on_alarm(int signal) {
  (void)signal;
  lua_sethook(interrupted, stop, LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT, 1);
}

static void stop_from_a_signal(lua_State *L) {
  interrupted = L;
  signal(SIGALRM, on_alarm);
  luaL_loadstring(L, "while true do end");
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL);
  report("signal", L, lua_pcall(L, 0, 0, 0));
}

static void limit_a_coroutine_by_count(lua_State *L) {
  lua_sethook(L, stop, LUA_MASKCOUNT, 1000);
  report("count", L, luaL_dostring(L, "coroutine.wrap(function() while true do end end)()"));
}

static void close_with_finalisers(lua_State *L) {
  (void)luaL_dostring(L, "kept = setmetatable({}, {__gc = function() print 'finalised' end})"
                         "return setmetatable({}, {__close = function() print 'closed' end})");
  lua_toclose(L, -1);
}

typedef struct {
  size_t used, limit;
} Account;

static void *allocate_within(void *data, void *block, size_t old_size, size_t size) {
  Account *account = data;
  size_t used = account->used - (block ? old_size : 0) + size;
  if (used > account->limit && used > account->used) return NULL;
  account->used = used;
  return size ? realloc(block, size) : (free(block), NULL);
}

static void limit_memory_by_allocator(void) {
  Account account = {0, 100};
  printf("too little for a state: %d\n", lua_newstate(allocate_within, &account) == NULL);
  account.limit = 4 << 20;
  lua_State *L = lua_newstate(allocate_within, &account);
  luaL_openlibs(L);
  luaL_loadstring(L, "local t = {} for i = 1, 1e6 do t[i] = {} end");
  report("tables", L, lua_pcall(L, 0, 0, 0));
  luaL_loadstring(L, "return #('x'):rep(5 << 20)");
  report("string", L, lua_pcall(L, 0, 1, 0));
  report("garbage", L, luaL_dostring(L, "for i = 1, 40 do kept = ('x'):rep(1 << 19) end return #kept"));
  printf("counts what is kept: %d\n", account.used > 1 << 19);
  lua_close(L);
  printf("left: %zu\n", account.used);
}

int main(void) {
  void (*scenes[])(lua_State *) = {resume_the_main_thread, reset_the_main_thread, leave_a_panic,
                                   stop_from_a_signal, limit_a_coroutine_by_count, close_with_finalisers};
  for (size_t index = 0; index < sizeof scenes / sizeof *scenes; index++) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    scenes[index](L);
    lua_close(L);
  }
  limit_memory_by_allocator();
  puts("done");
  return 0;
}
