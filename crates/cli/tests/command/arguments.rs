//! Options, `arg`, and the environment.

use crate::Folder;

#[test]
fn a_script_gets_its_arguments_and_the_whole_command_line() {
    let folder =
        Folder::new().with("show.lua", "print(#arg, arg[-3], arg[-2], arg[-1], arg[0], ...)");
    folder.prints("ciranda -E -- show.lua -v 'b c'", "2\tciranda\t-E\t--\tshow.lua\t-v\tb c\n");
    folder.prints("ciranda -e 'print(arg[0], arg[1], #arg)'", "ciranda\t-e\t2\n");
    folder
        .prints(r#"echo 'print((...):byte(1, -1))' | ciranda - "$(printf '\351a')""#, "233\t97\n");
}

#[test]
fn options_act_in_order_before_the_script() {
    let folder =
        Folder::new().with("m-2.lua", "print('m', x) return 5").with("s.lua", "print(m, n)");
    folder.prints("ciranda -ex=1 -l m-2 -ln=m-2 -e 'print(2)' s.lua", "m\t1\n2\n5\t5\n");
    assert_eq!(
        folder.run("ciranda -e 'warn\"a\"' -W -e 'warn(\"b\", \"c\")'").stderr,
        "Lua warning: bc\n"
    );
}

#[test]
fn a_hook_and_the_registry_follow_from_chunk_to_chunk() {
    let folder = Folder::new()
        .with(
            "cover.lua",
            "lines = {} debug.sethook(function (_, line) lines[#lines + 1] = line end, 'l')",
        )
        .with("s.lua", "\nlocal x = 1\n\ndebug.sethook()");
    folder.prints(
        "ciranda -l cover -e 'dofile \"s.lua\"' -e 'print(table.concat(lines, \" \"), debug.gethook())'",
        "1 2 4\tnil\n",
    );
    folder.prints("ciranda -e 'print(debug.getregistry()[1] == coroutine.running())'", "true\n");
}

#[test]
fn standard_input_is_the_script_only_when_nothing_else_is_asked() {
    let folder = Folder::new();
    folder.prints("echo 'print(1)' | ciranda", "1\n");
    folder.prints("echo 'print(1)' | ciranda -e 'print(io.read())'", "print(1)\n");
    folder.prints(
        "echo 'print(1)' | ciranda -v",
        concat!("Lua 5.4 (Ciranda ", env!("CARGO_PKG_VERSION"), ")\n"),
    );
}

#[test]
fn wrong_options_are_named() {
    let folder = Folder::new();
    assert!(
        folder
            .fails("ciranda -iv", "unrecognized option '-iv'\n")
            .stderr
            .contains("usage: ciranda")
    );
    folder.fails("ciranda --sandbox=no", "unrecognized option '--sandbox=no'\n");
    folder.fails("ciranda -e", "'-e' needs argument\n");
    folder.fails("ciranda -l -v", "'-l' needs argument\n");
    folder.fails("ciranda --max-memory 1X", "'--max-memory' needs a size such as 64M, not '1X'\n");
    folder.fails(
        "ciranda --timeout=nan",
        "'--timeout' needs a positive number of seconds, not 'nan'\n",
    );
}

#[test]
fn help_and_version_succeed() {
    let folder = Folder::new();
    folder.prints("ciranda --help | head -n 1", "usage: ciranda [options] [script [args]]\n");
    folder.prints(
        "ciranda --version",
        concat!("ciranda ", env!("CARGO_PKG_VERSION"), " (Lua 5.4)\n"),
    );
}

#[test]
fn the_environment_sets_paths_and_first_code() {
    let folder = Folder::new().with("init.lua", "x = 'file'");
    let show = "-e 'print(x, package.path)'";
    let default = folder.run(&format!("ciranda {show}")).stdout.replace("nil\t", "");
    assert!(
        default.contains("/usr/share/lua/5.4/?.lua;")
            && default.contains("/usr/local/share/lua/5.4/?.lua;")
    );
    folder.prints(
        &format!("LUA_INIT=@init.lua LUA_PATH='a;;' ciranda {show}"),
        &format!("file\ta;{default}"),
    );
    folder.prints(
        &format!("LUA_INIT=x=1 LUA_INIT_5_4=x=2 LUA_PATH=a LUA_PATH_5_4=b ciranda {show}"),
        "2\tb\n",
    );
    folder
        .prints(&format!("LUA_INIT=x=1 LUA_PATH=a ciranda -E {show}"), &format!("nil\t{default}"));
    folder.fails("LUA_INIT='error\"no\"' ciranda -e ''", "LUA_INIT:1: no\n");
}

#[test]
fn dates_follow_the_time_zone() {
    let script = "
        print(os.date('%c %Z %z', 1720000000), os.date('*t', 1720000000).isdst)
        print(os.time{year = 2024, month = 7, day = 3, hour = 11, min = 46, sec = 40})
        print(os.time{year = 2024, month = 7, day = 3, hour = 10, min = 46, sec = 40, isdst = false})
        print(os.date('%F %T %Z', os.time{year = 123456, month = 19, day = 1}))";
    Folder::new().with("date.lua", script).prints(
        "TZ='CET-1CEST,M3.5.0,M10.5.0/3' ciranda date.lua",
        "Wed Jul  3 11:46:40 2024 CEST +0200\ttrue\n1720000000\n1720000000\n123457-07-01 12:00:00 CEST\n",
    );
}

#[test]
fn sources_are_bytes() {
    let source = b"\xEF\xBB\xBF#!/usr/bin/env ciranda\r\nprint(#'\xE9', #[[\r\na\r\n]])\r\nprint(debug.getinfo(1).currentline)";
    Folder::new().with("s.lua", source).prints("ciranda s.lua", "1\t2\n5\n");
}

#[test]
fn a_module_can_be_named_as_a_file() {
    let folder = Folder::new().with("coro.lua", "return 7");
    folder.prints("ciranda -e 'print(require \"coro.lua\")'", "7\tcoro.lua\n");
    let missing = folder.fails("ciranda -l gone.lua", "module 'gone.lua' not found:");
    assert!(missing.stderr.contains("\tno file 'gone.lua'\n"));
}

#[test]
fn list_shows_code_without_running_it() {
    let outcome =
        Folder::new().with("s.lua", "print('ran') os.exit(3)").run("ciranda --list s.lua");
    assert!(
        outcome.status == 0
            && outcome.stdout.contains("\"exit\"")
            && !outcome.stdout.starts_with("ran"),
        "{outcome:?}"
    );
}

#[test]
fn yield_anywhere_lifts_the_refusal() {
    let folder = Folder::new().with(
        "s.lua",
        "print(coroutine.wrap(table.sort)({2, 1}, function () coroutine.yield 'in' end))",
    );
    folder.prints("ciranda --yield-anywhere s.lua", "in\n");
    assert!(
        folder
            .fails("ciranda s.lua", "")
            .stderr
            .contains("attempt to yield across a C-call boundary")
    );
}

#[test]
fn a_piped_dialogue_is_that_of_lua() {
    let folder = Folder::new().with(
        "in",
        "local a = 1 +\n2\na, 'b'\n=a\nerror('x')\nlocal a <const> = a * 2\na;\na\nif a then",
    );
    let outcome = folder.run("ciranda -i < in | tail -n +2");
    assert_eq!(
        outcome.stdout,
        "> local a = 1 +\n>> 2\n> a, 'b'\n3\tb\n> =a\n3\n> error('x')\n> local a <const> = a * 2\n> a;\n> a\n6\n> if a then\n>> > \n"
    );
    assert!(outcome.stderr.starts_with("stdin:1: x\nstack traceback:\n"), "{outcome:?}");
    assert!(outcome.stderr.ends_with("stdin:1: 'end' expected near <eof>\n"), "{outcome:?}");
}
