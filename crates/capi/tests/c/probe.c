/*
** A module through which a script can make any call of the API.
**
** probe.new(steps, ...) makes a C function, with the other arguments as its upvalues from the second
** on. It takes the steps in order, and returns its whole stack. A step is the name of a function,
** without its prefix, and then its arguments. What the function returns is printed.
*/

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

typedef struct {
  const char *rest;
  char words[4][200];
  int count;
} Steps;

/* The next word, or NULL for the word `null`. An underscore alone is the empty string. */
static const char *word(Steps *steps) {
  char *kept = steps->words[steps->count++ % 4];
  int length = 0;
  kept[0] = 0;
  sscanf(steps->rest, "%*[ ;\n]%n", &length);
  steps->rest += length;
  length = 0;
  sscanf(steps->rest, "%199[^ ;\n]%n", kept, &length);
  steps->rest += length;
  return strcmp(kept, "null") == 0 ? NULL : strcmp(kept, "_") == 0 ? "" : kept;
}

/* The next number. R is the registry's index, and U2 that of the second upvalue. */
static lua_Integer number(Steps *steps) {
  const char *text = word(steps);
  if (text[0] == 'R') return LUA_REGISTRYINDEX;
  if (text[0] == 'U') return lua_upvalueindex(atoi(text + 1));
  return strtoll(text, NULL, 0);
}

static void show(lua_Integer integer) { printf("  %lld\n", integer); }

static void show_text(const char *text) { printf("  '%s'\n", text ? text : "(NULL)"); }

static void show_sized(const char *text, const size_t *length) {
  printf("  '%s' %zu\n", text ? text : "(NULL)", *length);
}

static int take_steps(lua_State *L, const char *rest);

static int go_on(lua_State *L, int status, lua_KContext rest) {
  printf("  continued with %d\n", status);
  return take_steps(L, (const char *)rest);
}

static int run(lua_State *L) { return take_steps(L, lua_tostring(L, lua_upvalueindex(1))); }

static int new_function(lua_State *L) {
  luaL_checkstring(L, 1);
  lua_pushcclosure(L, run, lua_gettop(L));
  return 1;
}

static int count_arguments(lua_State *L) {
  lua_pushinteger(L, lua_gettop(L));
  lua_pushvalue(L, lua_upvalueindex(1));
  return 2;
}

/* Takes the steps in the registry's field `hook`. */
static void hook(lua_State *L, lua_Debug *record) {
  lua_getinfo(L, "Sl", record);
  printf("  hook %d in %s at %d\n", record->event, record->what, record->currentline);
  lua_getfield(L, LUA_REGISTRYINDEX, "hook");
  const char *steps = lua_tostring(L, -1);
  lua_pop(L, 1);
  if (steps) take_steps(L, steps);
}

static struct { lua_Hook function; int mask, count; } saved;

static void chaining_hook(lua_State *L, lua_Debug *record) { saved.function(L, record); }

static void yielding_hook(lua_State *L, lua_Debug *record) {
  (void)record;
  if (lua_isyieldable(L)) lua_yield(L, 0);
}

static void yield_once_hook(lua_State *L, lua_Debug *record) {
  lua_sethook(L, NULL, 0, 0);
  yielding_hook(L, record);
}

static void show_warning(void *data, const char *text, int is_continued) {
  printf("  %s '%s' %d\n", (const char *)data, text, is_continued);
}

/* Gets each piece from the function in slot 1, and keeps it in slot 2. */
static const char *read_piece(lua_State *L, void *data, size_t *size) {
  (void)data;
  lua_pushvalue(L, 1);
  lua_call(L, 0, 1);
  lua_replace(L, 2);
  return lua_tolstring(L, 2, size);
}

static int write_piece(lua_State *L, const void *bytes, size_t size, void *file) {
  (void)L;
  return file ? fwrite(bytes, 1, size, file) != size : 7;
}

static void dump(lua_State *L, int strip) {
  char *bytes;
  size_t size;
  FILE *file = open_memstream(&bytes, &size);
  show(lua_dump(L, write_piece, file, strip));
  fclose(file);
  lua_pushlstring(L, bytes, size);
  free(bytes);
}

static void push_formatted(lua_State *L, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  show_text(lua_pushvfstring(L, format, arguments));
  va_end(arguments);
}

static void describe(lua_State *L, const char *options, lua_Debug *d) {
  show(lua_getinfo(L, options, d));
  if (strchr(options, 'S'))
    printf("  %s %s %zu %s %d %d\n", d->what, d->source, d->srclen, d->short_src, d->linedefined,
           d->lastlinedefined);
  if (strchr(options, 'l')) show(d->currentline);
  if (strchr(options, 'n')) printf("  %s (%s)\n", d->name ? d->name : "(NULL)", d->namewhat);
  if (strchr(options, 'u')) printf("  %d %d %d\n", d->nups, d->nparams, d->isvararg);
  if (strchr(options, 't')) show(d->istailcall != 0);
  if (strchr(options, 'r')) printf("  %d %d\n", d->ftransfer, d->ntransfer);
}

static int close_stream(lua_State *L) {
  luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  printf("  closing, and marked as closed: %d\n", stream->closef == NULL);
  return luaL_fileresult(L, fclose(stream->f) == 0, NULL);
}

static void push_stream(lua_State *L) {
  luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream, 0);
  *stream = (luaL_Stream){tmpfile(), close_stream};
  luaL_setmetatable(L, LUA_FILEHANDLE);
}

static void use_allocator(lua_State *L) {
  void *data;
  lua_Alloc allocate = lua_getallocf(L, &data);
  char *block = allocate(data, strcpy(allocate(data, NULL, 0, 5), "kept"), 5, 5000);
  show_text(block);
  show(allocate(data, block, 5000, 0) == NULL);
  lua_setallocf(L, allocate, data);
}

static const luaL_Reg FUNCTIONS[] = {{"count", count_arguments}, {"later", NULL}, {NULL, NULL}};
static const char *const OPTIONS[] = {"red", "green", NULL};

static const luaL_Reg OPENERS[] = {
    {"_G", luaopen_base},     {"coroutine", luaopen_coroutine}, {"table", luaopen_table},
    {"io", luaopen_io},       {"os", luaopen_os},               {"string", luaopen_string},
    {"utf8", luaopen_utf8},   {"math", luaopen_math},           {"debug", luaopen_debug},
    {"package", luaopen_package}, {NULL, count_arguments}};

static lua_CFunction opener(const char *name) {
  const luaL_Reg *entry = OPENERS;
  while (entry->name && strcmp(entry->name, name) != 0) entry++;
  return entry->func;
}

/* Each step reads its arguments into these first, as C leaves the order of evaluation open. */
#define STEP(name, signature, ...)                  \
  if (strcmp(step, #name) == 0) {                   \
    read_arguments(&steps, signature, n, s);        \
    __VA_ARGS__;                                    \
    continue;                                       \
  }

static void read_arguments(Steps *steps, const char *signature, lua_Integer *n, const char **s) {
  for (; *signature; signature++) {
    if (*signature == 'n') *n++ = number(steps);
    else *s++ = word(steps);
  }
}

static int take_steps(lua_State *own, const char *rest) {
  Steps steps = {.rest = rest};
  /* The step `on` makes another thread the subject of those that follow. */
  lua_State *L = own;
  luaL_Buffer buffer;
  lua_Debug record;
  lua_Integer n[4];
  const char *s[3];
  size_t length = 99;
  int flag = 99;
  for (const char *step; *(step = word(&steps));) {
#define REST ((lua_KContext)steps.rest)
    STEP(on, "n", L = lua_tothread(L, n[0]))
    STEP(back, "", L = own)
    STEP(return, "n", return n[0])

    STEP(absindex, "n", show(lua_absindex(L, n[0])))
    STEP(gettop, "", show(lua_gettop(L)))
    STEP(settop, "n", lua_settop(L, n[0]))
    STEP(pushvalue, "n", lua_pushvalue(L, n[0]))
    STEP(rotate, "nn", lua_rotate(L, n[0], n[1]))
    STEP(copy, "nn", lua_copy(L, n[0], n[1]))
    STEP(checkstack, "n", show(lua_checkstack(L, n[0])))
    STEP(give, "n", lua_xmove(own, L, n[0]))
    STEP(take, "n", lua_xmove(L, own, n[0]))
    STEP(toclose, "n", lua_toclose(L, n[0]))
    STEP(closeslot, "n", lua_closeslot(L, n[0]))

    STEP(is, "n", printf("  %s %d%d%d%d%d%d\n", lua_typename(L, lua_type(L, n[0])),
                         lua_isnumber(L, n[0]), lua_isinteger(L, n[0]), lua_isstring(L, n[0]),
                         lua_iscfunction(L, n[0]), lua_isuserdata(L, n[0]), lua_toboolean(L, n[0])))
    STEP(tonumber, "n", printf("  %.17g\n", lua_tonumberx(L, n[0], &flag)), show(flag))
    STEP(tointeger, "n", show(lua_tointegerx(L, n[0], &flag)), show(flag))
    STEP(tolstring, "n", show_sized(lua_tolstring(L, n[0], &length), &length))
    STEP(rawlen, "n", show(lua_rawlen(L, n[0])))
    STEP(pointers, "n", printf("  %d%d%d\n", !!lua_touserdata(L, n[0]), !!lua_tothread(L, n[0]),
                               !!lua_topointer(L, n[0])))
    STEP(samepointer, "nn", show(lua_topointer(L, n[0]) == lua_topointer(L, n[1])))
    STEP(topointer, "n", lua_pushlightuserdata(L, (void *)lua_topointer(L, n[0])))
    STEP(repush, "n", lua_pushcfunction(L, lua_tocfunction(L, n[0])))
    STEP(direct, "", lua_CFunction f = lua_tocfunction(L, -1); lua_pop(L, 1); return f(L))

    STEP(pushnil, "", lua_pushnil(L))
    STEP(pushboolean, "n", lua_pushboolean(L, n[0]))
    STEP(pushinteger, "n", lua_pushinteger(L, n[0]))
    STEP(pushnumber, "s", lua_pushnumber(L, atof(s[0])))
    STEP(pushstring, "s", show_text(lua_pushstring(L, s[0])))
    STEP(pushlstring, "sn", show_text(lua_pushlstring(L, s[0], n[0])))
    STEP(pushlight, "n", lua_pushlightuserdata(L, (void *)n[0]))
    STEP(pushcounter, "n", lua_pushcclosure(L, count_arguments, n[0]))
    STEP(pushthread, "", show(lua_pushthread(L)))
    STEP(pushfstring, "s", show_text(lua_pushfstring(L, s[0], 1)))
    STEP(formats, "",
         show_text(lua_pushfstring(L, "%d %I %s %s %c%% %U%U %p %p|%f %f %f %f %f %f %f %f %f %d %f",
                                   -1, LUA_MININTEGER, "text", (char *)NULL, 'x', 0xe9L, 0x7fffffffL,
                                   (void *)0xbeef, NULL, 1.0, -0.5, 1e100, 4.0, 5.0, 6.0, 7.0, 8.0,
                                   9.5, 10, 11.25)),
         push_formatted(L, "%f %d %d %d %d %d %d %s", 0.1, 1, 2, 3, 4, 5, 6, "last"))
    STEP(stringtonumber, "s", show(lua_stringtonumber(L, s[0])))
    STEP(createtable, "nn", lua_createtable(L, n[0], n[1]))
    STEP(newuserdata, "nn", show((size_t)memset(lua_newuserdatauv(L, n[0], n[1]), 1, n[0]) % 8))

    STEP(getglobal, "s", show(lua_getglobal(L, s[0])))
    STEP(gettable, "n", show(lua_gettable(L, n[0])))
    STEP(getfield, "ns", show(lua_getfield(L, n[0], s[0])))
    STEP(geti, "nn", show(lua_geti(L, n[0], n[1])))
    STEP(rawget, "n", show(lua_rawget(L, n[0])))
    STEP(rawgeti, "nn", show(lua_rawgeti(L, n[0], n[1])))
    STEP(rawgetp, "nn", show(lua_rawgetp(L, n[0], (void *)n[1])))
    STEP(setglobal, "s", lua_setglobal(L, s[0]))
    STEP(settable, "n", lua_settable(L, n[0]))
    STEP(setfield, "ns", lua_setfield(L, n[0], s[0]))
    STEP(seti, "nn", lua_seti(L, n[0], n[1]))
    STEP(rawset, "n", lua_rawset(L, n[0]))
    STEP(rawseti, "nn", lua_rawseti(L, n[0], n[1]))
    STEP(rawsetp, "nn", lua_rawsetp(L, n[0], (void *)n[1]))
    STEP(next, "n", show(lua_next(L, n[0])))
    STEP(getmetatable, "n", show(lua_getmetatable(L, n[0])))
    STEP(setmetatable, "n", show(lua_setmetatable(L, n[0])))
    STEP(getuservalue, "nn", show(lua_getiuservalue(L, n[0], n[1])))
    STEP(setuservalue, "nn", show(lua_setiuservalue(L, n[0], n[1])))

    STEP(arith, "n", lua_arith(L, n[0]))
    STEP(compare, "nnn", show(lua_compare(L, n[0], n[1], n[2])))
    STEP(rawequal, "nn", show(lua_rawequal(L, n[0], n[1])))
    STEP(concat, "n", lua_concat(L, n[0]))
    STEP(len, "n", lua_len(L, n[0]))

    STEP(call, "nn", lua_call(L, n[0], n[1]))
    STEP(callk, "nn", lua_callk(L, n[0], n[1], REST, go_on))
    STEP(pcall, "nnn", show(lua_pcall(L, n[0], n[1], n[2])))
    STEP(pcallk, "nnn", show(lua_pcallk(L, n[0], n[1], n[2], REST, go_on)))
    STEP(error, "", lua_error(L))
    STEP(yield, "n", return lua_yield(L, n[0]))
    STEP(yieldk, "n", return lua_yieldk(L, n[0], REST, go_on))
    STEP(isyieldable, "", show(lua_isyieldable(L)))
    STEP(newthread, "", lua_newthread(L))
    STEP(resume, "n", int status = lua_resume(L, own, n[0], &flag); show(status);
         if (status <= LUA_YIELD) show(flag))
    STEP(status, "", show(lua_status(L)))
    STEP(closethread, "", show(lua_closethread(L, own)))
    STEP(resetthread, "", show(lua_resetthread(L)))
    STEP(setextra, "n", *(lua_Integer *)lua_getextraspace(L) = n[0])
    STEP(getextra, "", show(*(lua_Integer *)lua_getextraspace(L)))

    STEP(load, "ss", show(lua_load(L, read_piece, NULL, s[0], s[1])))
    STEP(dump, "n", dump(L, n[0]))
    STEP(dumprefused, "", show(lua_dump(L, write_piece, NULL, 0)))
    STEP(gc, "nnnn", show(lua_gc(L, n[0], (int)n[1], (int)n[2], (int)n[3])))
    STEP(setwarnf, "n", lua_setwarnf(L, n[0] ? show_warning : NULL, "warning"))
    STEP(warning, "sn", lua_warning(L, s[0], n[0]))
    STEP(allocator, "", use_allocator(L))
    STEP(version, "", show(lua_version(L)), show(lua_setcstacklimit(L, 1000)), show(lua_ident[0]))

    STEP(getstack, "n", show(lua_getstack(L, n[0], &record)))
    STEP(getinfo, "s", describe(L, s[0], &record))
    STEP(getlocal, "n", show_text(lua_getlocal(L, &record, n[0])))
    STEP(parameter, "n", show_text(lua_getlocal(L, NULL, n[0])))
    STEP(setlocal, "n", show_text(lua_setlocal(L, &record, n[0])))
    STEP(getupvalue, "nn", show_text(lua_getupvalue(L, n[0], n[1])))
    STEP(namelength, "nn", show(strlen(lua_getupvalue(L, n[0], n[1]))))
    STEP(setupvalue, "nn", show_text(lua_setupvalue(L, n[0], n[1])))
    STEP(upvalueid, "nn", lua_pushlightuserdata(L, lua_upvalueid(L, n[0], n[1])))
    STEP(upvaluejoin, "nnnn", lua_upvaluejoin(L, n[0], n[1], n[2], n[3]))
    STEP(sethook, "nn", lua_sethook(L, hook, n[0], n[1]))
    STEP(setyieldinghook, "nn", lua_sethook(L, yielding_hook, n[0], n[1]))
    STEP(setyieldoncehook, "nn", lua_sethook(L, yield_once_hook, n[0], n[1]))
    STEP(savehook, "", saved.function = lua_gethook(L), saved.mask = lua_gethookmask(L),
         saved.count = lua_gethookcount(L))
    STEP(restorehook, "", lua_sethook(L, saved.function, saved.mask, saved.count))
    STEP(chainhook, "", lua_sethook(L, chaining_hook, saved.mask, saved.count))
    STEP(gethook, "", printf("  %d%d %d %d\n", lua_gethook(L) == hook, !lua_gethook(L),
                             lua_gethookmask(L), lua_gethookcount(L)))

    STEP(checkversion, "nn", luaL_checkversion_(L, n[0], n[1]))
    STEP(argerror, "ns", luaL_argerror(L, n[0], s[0]))
    STEP(typeerror, "ns", luaL_typeerror(L, n[0], s[0]))
    STEP(checkany, "n", luaL_checkany(L, n[0]))
    STEP(checktype, "nn", luaL_checktype(L, n[0], n[1]))
    STEP(checkinteger, "n", show(luaL_checkinteger(L, n[0])))
    STEP(optinteger, "nn", show(luaL_optinteger(L, n[0], n[1])))
    STEP(checknumber, "n", printf("  %.17g\n", luaL_checknumber(L, n[0])))
    STEP(optnumber, "nn", printf("  %.17g\n", luaL_optnumber(L, n[0], n[1])))
    STEP(checkstring, "n", show_sized(luaL_checklstring(L, n[0], &length), &length))
    STEP(optstring, "ns", show_sized(luaL_optlstring(L, n[0], s[0], &length), &length))
    STEP(checkoption, "ns", show(luaL_checkoption(L, n[0], s[0], OPTIONS)))
    STEP(needstack, "ns", luaL_checkstack(L, n[0], s[0]))
    STEP(fail, "s", luaL_error(L, s[0], 42, "text", 1.5))
    STEP(where, "n", luaL_where(L, n[0]))
    STEP(traceback, "sn", luaL_traceback(own, L, s[0], n[0]))
    STEP(fileresult, "nns", errno = n[1], show(luaL_fileresult(L, n[0], s[0])))
    STEP(execresult, "nn", errno = n[1], show(luaL_execresult(L, n[0])))

    STEP(newmetatable, "s", show(luaL_newmetatable(L, s[0])))
    STEP(givemetatable, "s", luaL_setmetatable(L, s[0]))
    STEP(testudata, "ns", show(!!luaL_testudata(L, n[0], s[0])))
    STEP(checkudata, "ns", show(luaL_checkudata(L, n[0], s[0]) == lua_touserdata(L, n[0])))
    STEP(getmetafield, "ns", show(luaL_getmetafield(L, n[0], s[0])))
    STEP(callmeta, "ns", show(luaL_callmeta(L, n[0], s[0])))
    STEP(totext, "n", show_sized(luaL_tolstring(L, n[0], &length), &length))
    STEP(length, "n", show(luaL_len(L, n[0])))
    STEP(ref, "n", show(luaL_ref(L, n[0])))
    STEP(unref, "nn", luaL_unref(L, n[0], n[1]))
    STEP(setfuncs, "n", luaL_setfuncs(L, FUNCTIONS, n[0]))
    STEP(getsubtable, "ns", show(luaL_getsubtable(L, n[0], s[0])))
    STEP(requiref, "sn", luaL_requiref(L, s[0], opener(s[0]), n[0]))
    STEP(gsub, "sss", show_text(luaL_gsub(L, s[0], s[1], s[2])))
    STEP(loadstring, "n", show(luaL_loadstring(L, lua_tostring(own, n[0]))))
    STEP(loadbuffer, "nss", const char *code = lua_tolstring(L, n[0], &length);
         show(luaL_loadbufferx(L, code, length, s[0], s[1])))
    STEP(loadfile, "ns", show(luaL_loadfilex(L, lua_tostring(L, n[0]), s[0])))

    STEP(buffinit, "", luaL_buffinit(L, &buffer))
    STEP(buffinitsize, "n", memset(luaL_buffinitsize(L, &buffer, n[0]), 'i', n[0]))
    STEP(addchars, "n", while (n[0]--) luaL_addchar(&buffer, 'a' + n[0] % 26))
    STEP(addprepared, "n", memset(luaL_prepbuffsize(&buffer, n[0]), 'p', n[0]), luaL_addsize(&buffer, n[0]))
    STEP(addstring, "s", luaL_addstring(&buffer, s[0]))
    STEP(addlstring, "sn", luaL_addlstring(&buffer, s[0], n[0]))
    STEP(addgsub, "sss", luaL_addgsub(&buffer, s[0], s[1], s[2]))
    STEP(addvalue, "", luaL_addvalue(&buffer))
    STEP(buffsub, "n", luaL_buffsub(&buffer, n[0]), show(luaL_bufflen(&buffer)))
    STEP(pushresult, "", luaL_pushresult(&buffer))
    STEP(pushresultsize, "n", luaL_pushresultsize(&buffer, n[0]))

    STEP(newstream, "", push_stream(L))
    STEP(isclosed, "n", show(!((luaL_Stream *)luaL_checkudata(L, n[0], LUA_FILEHANDLE))->closef))
    STEP(fputs, "ns", fputs(s[0], ((luaL_Stream *)lua_touserdata(L, n[0]))->f))
    STEP(fclose, "n", luaL_Stream *stream = lua_touserdata(L, n[0]); fclose(stream->f); stream->closef = NULL)
    STEP(closef, "", luaL_Stream *stream = lua_touserdata(L, 1); lua_CFunction f = stream->closef;
         stream->closef = NULL; return f(L))
    STEP(getchar, "", show(getchar()))
    STEP(fgetc, "n", show(fgetc(((luaL_Stream *)lua_touserdata(L, n[0]))->f)))

    STEP(newstate, "", L = luaL_newstate(), show(lua_atpanic(L, NULL) != NULL))
    STEP(newplainstate, "", void *data; lua_Alloc f = lua_getallocf(L, &data); L = lua_newstate(f, data))
    STEP(openlibs, "", luaL_openlibs(L))
    STEP(close, "", lua_close(L), L = own)
    luaL_error(own, "no step '%s'", step);
  }
  return lua_gettop(own);
}

int luaopen_probe(lua_State *L) {
  static const luaL_Reg functions[] = {{"new", new_function}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}

/* For the searcher that finds a submodule in its parent's library. */
int luaopen_probe_inner(lua_State *L) { return lua_gettop(L) == 2 ? (lua_pushvalue(L, 1), 1) : 0; }
