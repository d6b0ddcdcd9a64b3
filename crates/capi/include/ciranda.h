/* What Ciranda adds to the C API of Lua 5.4. Use it beside the stock headers. */

#ifndef CIRANDA_H
#define CIRANDA_H

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

/*
** Lets several OS threads use one state, each through Lua threads of its own. `lock` and `unlock`
** get `data`, and are called where the reference calls its macros `lua_lock` and `lua_unlock`:
** never twice in a row, and always by the same OS thread.
**
** Call it once, from the host, before C code has used any thread but the main one.
** It returns 1, or 0 if it is too late for that.
*/
int ciranda_setlock(struct lua_State *L, void (*lock)(void *data), void (*unlock)(void *data),
                    void *data);

#ifdef __cplusplus
}
#endif

#endif
