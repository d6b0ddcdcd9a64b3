//! C modules in the command. The API itself is tested in `ciranda-capi`.

#![cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]

use crate::Folder;

/// A module that declares what it uses, and so needs no headers.
const MODULE: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    void lua_pushcclosure(void *L, int (*function)(void *), int upvalues);
    const char *luaL_checklstring(void *L, int index, size_t *length);
    static int utter(void *L) {
        const char *text = luaL_checklstring(L, 1, NULL);
        if (!*text) exit(0);
        if (*text == '?') putchar(getchar());
        else if (*text == '<') ungetc(text[1], stdin);
        else printf("%s", text);
        return 1;
    }
    int luaopen_utter(void *L) { return lua_pushcclosure(L, utter, 0), 1; }
"#;

fn folder() -> Folder {
    let folder = Folder::new().with("utter.c", MODULE);
    folder.prints("cc -shared -fPIC utter.c -o utter.so", "");
    folder
}

#[test]
fn a_module_prints_in_order_with_the_script() {
    let script = "io.write 'a' local utter = require 'utter' utter 'b' io.write 'c' utter 'd' print 'e' utter 'f'";
    folder().with("s.lua", script).prints("ciranda s.lua | cat", "abcde\nf");
}

#[test]
fn a_module_reads_in_order_with_the_script() {
    let script = "io.write(io.read(1)) local utter = require 'utter'
        utter '?' io.write(io.read(1)) utter '?' print(io.read 'n') utter '?'
        if ... then io.write(require('ciranda.process').stdin:read(2), io.read(1)) end";
    let folder = folder().with("s.lua", script).with("in", "abcd12;fghi");
    folder.prints("cat in | ciranda s.lua polls", "abcd12\n;fgh");
    folder.prints("(ciranda s.lua; cat) < in", "abcd12\n;fghi");
    let long =
        "io.read() require 'utter' local n = 0 for _ in io.lines() do n = n + 1 end print(n)";
    folder.with("long.lua", long).prints("seq 9000 | ciranda long.lua", "8999\n");
}

#[test]
fn no_input_is_lost_to_a_failed_seek_or_a_byte_that_is_put_back() {
    let seeks = "io.read() require 'utter' print(io.stdin:seek(), io.read())";
    let puts_back = "local utter = require 'utter' utter '?' utter '<Z'
        print(require('ciranda.process').stdin:read(5))";
    let folder = folder().with("seeks.lua", seeks).with("puts_back.lua", puts_back);
    folder.prints("seq 9 | ciranda seeks.lua", "nil\t2\n");
    folder.prints("echo abcdef | ciranda puts_back.lua", "aZbcde\n");
}

#[test]
fn files_are_flushed_when_a_module_exits() {
    let script = "file = io.open('out', 'w') file:write 'kept' io.write 'all ' require 'utter' ''";
    folder().with("s.lua", script).prints("ciranda s.lua && cat out", "all kept");
}

#[test]
fn the_sandbox_loads_no_module() {
    let folder = folder();
    folder.fails("ciranda --sandbox -l utter", "module 'utter' not found:");
    folder.prints("ciranda --sandbox -e 'print(package.loadlib, package.cpath)'", "nil\tnil\n");
}

#[test]
fn a_file_that_is_no_library_is_named() {
    let message =
        "error loading module 'fast' from file './fast.so':\n\t./fast.so: file too short\n";
    Folder::new().with("fast.so", "").fails("ciranda -l fast", message);
}

#[test]
fn each_worker_loads_a_module_for_itself() {
    let script = "local worker = require 'ciranda.worker'
        print(#worker.spawn(function() return require 'utter' 'worker ' end):await())
        print(#worker.spawn(require 'utter', 'by name '):await())
        print(pcall(worker.spawn, package.loadlib('./utter.so', 'luaopen_utter')))";
    let outcome = folder().with("s.lua", script).run("ciranda s.lua");
    assert!(outcome.stdout.starts_with("worker 7\nby name 8\nfalse\t"), "{outcome:?}");
}

#[test]
fn a_worker_searches_where_its_parent_does() {
    let script = "package.cpath = './lib/?.so'
        require('ciranda.worker').spawn(require 'utter', 'found'):await()";
    folder().with("s.lua", script).prints("mkdir lib; mv utter.so lib; ciranda s.lua", "found");
}

/// `.ci/c-api` runs this.
#[test]
#[ignore = "needs Debian's luarocks and liblua5.4-dev"]
fn luarocks_installs_a_c_rock() {
    let rockspec = "package, version, source = 'utter', '1.0-1', { url = '.' }
        build = { type = 'builtin', modules = { utter = 'utter.c' } }";
    let folder = Folder::new().with("utter.c", MODULE).with("utter-1.0-1.rockspec", rockspec);
    let luarocks = "luarocks --lua-version 5.4 --tree rocks";
    let built = folder
        .run(&format!("{luarocks} make --pack-binary-rock && {luarocks} install utter-*.rock"));
    assert_eq!(built.status, 0, "{built:?}");
    let run = format!(
        "rm -f utter.so && eval \"$({luarocks} path)\" && ciranda -e 'require \"utter\" \"installed\"'"
    );
    folder.prints(&run, "installed");
}
