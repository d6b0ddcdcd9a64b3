//! `--sandbox`, `--max-memory` and `--timeout`.

use crate::Folder;

#[test]
fn the_sandbox_reaches_nothing_outside() {
    let script = "
        print(io, debug, dofile, loadfile, os.execute, os.getenv, os.exit, package.searchpath, fromInit)
        print(type(os.time()), (pcall(require, 'm')), (pcall(require, 'm.lua')))
        print(load(string.dump(function () end)))";
    let folder = Folder::new().with("s.lua", script).with("m.lua", "");
    let nils = ["nil"; 9].join("\t");
    let expected = format!(
        "{nils}\nnumber\tfalse\tfalse\nnil\tattempt to load a binary chunk (mode is 't')\n"
    );
    folder.prints("LUA_INIT=fromInit=1 ciranda --sandbox s.lua", &expected);
    folder.fails(
        "ciranda -e 'io.write(string.dump(load\"\"))' | ciranda --sandbox -",
        "attempt to load a binary chunk",
    );
}

#[test]
fn the_memory_limit_stops_growth_but_not_garbage() {
    let folder = Folder::new();
    folder.fails(
        "ciranda --max-memory 1M -e 'local t = {} while true do t = {t} end'",
        "not enough memory\n",
    );
    folder.fails(
        "ciranda --max-memory 1M -e 'io.open(\"/dev/zero\"):read \"a\"'",
        "not enough memory\n",
    );
    folder.fails("ciranda --max-memory 1M -e 'dofile \"/dev/zero\"'", "not enough memory\n");
    folder.fails(
        "ciranda --max-memory 1M -e 'error(select(2, load(function () return (\" \"):rep(999) end)), 0)'",
        "not enough memory\n",
    );
    folder.prints(
        "ciranda --max-memory=1M -e 'for i = 1, 100 do s = (\"x\"):rep(200000) end print(#s)'",
        "200000\n",
    );
}

#[test]
fn a_timeout_cannot_be_caught_and_loses_no_output() {
    let folder = Folder::new().with(
        "s.lua",
        "io.write 'so far' while true do pcall(function () while true do end end) end",
    );
    assert_eq!(
        folder
            .fails("ciranda --timeout 0.5 s.lua", "deadline exceeded: the timeout is 0.5 s\n")
            .stdout,
        "so far"
    );
    folder.fails("ciranda --timeout 0.1 -e 'keep = setmetatable({}, {__gc = function () while true do end end})'", "deadline exceeded");
    folder.prints("ciranda --timeout 600 -e 'print(1)'", "1\n");
}

#[test]
fn a_timeout_ends_a_blocked_script() {
    Folder::new()
        .fails("mkfifo pipe; ciranda --timeout 0.1 -e 'io.open \"pipe\"'", "deadline exceeded");
}
