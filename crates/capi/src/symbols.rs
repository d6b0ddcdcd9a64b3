//! The list of all that the API exports.

use std::ffi::CStr;

macro_rules! symbols {
    ($($folder:ident::$file:ident: $($name:ident)*;)*) => {
        /// The name and the address of each.
        pub(crate) fn all() -> Vec<(&'static CStr, *const ())> {
            let c_string = |name: &'static str| CStr::from_bytes_until_nul(name.as_bytes()).unwrap_or_default();
            vec![
                $($((c_string(concat!(stringify!($name), "\0")), crate::$folder::$file::$name as *const ()),)*)*
                (c"lua_ident", (&raw const crate::basic::states::LUA_IDENT).cast()),
                (c"ciranda_setlock", crate::lock::ciranda_setlock as *const ()),
            ]
        }
    };
}

symbols! {
    basic::access: lua_type lua_typename lua_isnumber lua_isinteger lua_isstring lua_iscfunction
        lua_isuserdata lua_tonumberx lua_tointegerx lua_toboolean lua_tolstring lua_rawlen
        lua_tocfunction lua_touserdata lua_tothread lua_topointer;
    basic::calls: lua_callk lua_pcallk lua_error lua_yieldk lua_isyieldable;
    basic::chunks: lua_load lua_dump;
    basic::collector: lua_gc;
    basic::debug: lua_getstack lua_getinfo;
    basic::format: lua_pushvfstring lua_pushfstring;
    basic::hooks: lua_sethook lua_gethook lua_gethookmask lua_gethookcount;
    basic::operators: lua_arith lua_rawequal lua_compare lua_concat lua_len;
    basic::push: lua_pushnil lua_pushboolean lua_pushinteger lua_pushnumber lua_pushlightuserdata
        lua_pushlstring lua_pushstring lua_pushcclosure lua_pushthread lua_createtable
        lua_newuserdatauv lua_stringtonumber;
    basic::stack: lua_absindex lua_gettop lua_settop lua_pushvalue lua_rotate lua_copy
        lua_checkstack lua_xmove lua_toclose lua_closeslot;
    basic::states: lua_newstate lua_close lua_atpanic lua_version lua_getallocf lua_setallocf
        lua_setcstacklimit;
    basic::tables: lua_getglobal lua_getfield lua_gettable lua_geti lua_rawget lua_rawgeti
        lua_rawgetp lua_setglobal lua_setfield lua_settable lua_seti lua_rawset lua_rawseti
        lua_rawsetp lua_next lua_getmetatable lua_setmetatable lua_getiuservalue lua_setiuservalue;
    basic::threads: lua_newthread lua_resume lua_status lua_closethread lua_resetthread;
    basic::variables: lua_getlocal lua_setlocal lua_getupvalue lua_setupvalue lua_upvalueid
        lua_upvaluejoin;
    basic::warnings: lua_setwarnf lua_warning;
    auxiliary::arguments: luaL_argerror luaL_typeerror luaL_checknumber luaL_optnumber
        luaL_checkinteger luaL_optinteger luaL_checklstring luaL_optlstring luaL_checkoption
        luaL_checktype luaL_checkany luaL_checkstack;
    auxiliary::buffers: luaL_buffinit luaL_buffinitsize luaL_prepbuffsize luaL_addlstring
        luaL_addstring luaL_addvalue luaL_pushresult luaL_pushresultsize luaL_addgsub luaL_gsub;
    auxiliary::errors: luaL_error luaL_where luaL_traceback luaL_checkversion_ luaL_fileresult
        luaL_execresult;
    auxiliary::libraries: luaL_setfuncs luaL_getsubtable luaL_requiref luaopen_base luaopen_package
        luaopen_coroutine luaopen_table luaopen_io luaopen_os luaopen_string luaopen_math
        luaopen_utf8 luaopen_debug luaL_openlibs;
    auxiliary::loading: luaL_newstate luaL_loadbufferx luaL_loadstring luaL_loadfilex;
    auxiliary::metatables: luaL_newmetatable luaL_setmetatable luaL_testudata luaL_checkudata
        luaL_getmetafield luaL_callmeta luaL_tolstring luaL_len;
    auxiliary::references: luaL_ref luaL_unref;
}
