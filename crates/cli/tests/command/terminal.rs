//! The REPL and error reports on a pseudo-terminal.

use rexpect::session::{PtySession, spawn_command};

use crate::Folder;

const PATIENCE_MS: u64 = 30_000;
/// The editor turns bracketed paste on when it starts to read, and off when it stops.
const READING: &str = "\x1b[?2004h";
const DONE_READING: &str = "\x1b[?2004l";

struct Terminal(PtySession);

impl Terminal {
    fn open(folder: &Folder, line: &str) -> Self {
        let mut terminal = Self(spawn_command(folder.shell(line), Some(PATIENCE_MS)).unwrap());
        terminal.until(READING);
        terminal
    }

    fn repl() -> (Folder, Self) {
        let folder = Folder::new();
        let terminal = Self::open(&folder, "exec ciranda");
        (folder, terminal)
    }

    fn press(&mut self, keys: &str) {
        self.0.send(keys).and_then(|_| self.0.flush()).unwrap();
    }

    /// What appears before `text`.
    #[track_caller]
    fn until(&mut self, text: &str) -> String {
        self.0.exp_string(text).unwrap().replace('\r', "")
    }

    /// Types `keys` and Enter, and gives what is printed before the next prompt.
    #[track_caller]
    fn enter(&mut self, keys: &str) -> String {
        self.press(&format!("{keys}\r"));
        self.until(DONE_READING);
        self.until(READING).trim_matches('\n').to_owned()
    }
}

fn screen(folder: &Folder, line: &str) -> String {
    spawn_command(folder.shell(line), Some(PATIENCE_MS))
        .unwrap()
        .exp_eof()
        .unwrap()
        .replace('\r', "")
}

#[test]
fn locals_last_and_stay_shared() {
    let (_folder, mut terminal) = Terminal::repl();
    assert_eq!(terminal.enter("local n = 1; local function bump() n = n + 1 end"), "");
    assert_eq!(terminal.enter("bump(); n = n * 10"), "");
    assert_eq!(terminal.enter("n, _G.n"), "20\tnil");
    assert!(terminal.enter("local m = 5; local n = error 'no'").starts_with("stdin:1: no"));
    assert_eq!(terminal.enter("m, n"), "5\t20");
    terminal.enter("local fixed <const> = 1");
    assert!(terminal.enter("fixed = 2").contains("attempt to assign to const variable 'fixed'"));
}

#[test]
fn an_unfinished_entry_goes_on_and_stays_editable() {
    let (_folder, mut terminal) = Terminal::repl();
    assert_eq!(terminal.enter("function f()\rreturn [[a\rb]]\rend"), "");
    assert_eq!(terminal.enter("f()"), "a\nb");
    // Up, End, a digit, Down, End.
    assert_eq!(terminal.enter("math.max(1\r, 5)\x1b[A\x050\x1b[B\x05"), "10");
}

#[test]
fn the_prompt_does_not_erase_an_open_line() {
    let (_folder, mut terminal) = Terminal::repl();
    terminal.press("io.write(('open'):upper());\r");
    assert!(terminal.until("OPEN\r\n").contains(DONE_READING));
}

#[test]
fn pasted_text_runs_whole_or_line_by_line() {
    let (_folder, mut terminal) = Terminal::repl();
    assert_eq!(terminal.enter("\x1b[200~s = 'a'\n\t.. 'b'\nprint(s)\n\x1b[201~"), "ab");
    assert_eq!(terminal.enter("\x1b[200~x = 2\nx + 1\nx * 4\x1b[201~"), "3\n8");
}

#[test]
fn tab_completes_globals_locals_fields_and_methods() {
    let (_folder, mut terminal) = Terminal::repl();
    terminal.enter(
        "local greeting, object = 'hi', setmetatable({value = 1}, {__index = {valid = next}})",
    );
    assert_eq!(terminal.enter("tostr\t(math.maxi\t)"), "9223372036854775807");
    assert_eq!(terminal.enter("gree\t:upp\t()"), "HI");
    assert_eq!(terminal.enter("object:val\t()"), "value\t1");
}

#[test]
fn tables_and_coroutines_are_shown_by_content() {
    let (_folder, mut terminal) = Terminal::repl();
    terminal.enter("t = {1, 'a\\n', name = {}, ['end'] = true}; t.self = t");
    assert_eq!(terminal.enter("t"), r#"{ 1, "a\n", name = {}, ["end"] = true, self = <cycle> }"#);
    assert_eq!(
        terminal.enter("{setmetatable({}, {__tostring = function () return 'mine' end})}"),
        "{ mine }"
    );
    assert_eq!(terminal.enter("{{{{{1}}}}}"), "{ { { { { ... } } } } }");
    let long = terminal.enter("{('x'):rep(9999):byte(1, -1)}");
    assert!(long.matches("120").count() == 50 && long.ends_with("...,\n}"), "{long}");
    terminal.enter("co = coroutine.create(function ()\rcoroutine.yield()\rend)");
    assert!(terminal.enter("co").ends_with(" (suspended, not started)"));
    assert!(terminal.enter("coroutine.resume(co) and co").ends_with(" (suspended at stdin:2)"));
    assert!(terminal.enter("coroutine.resume(co) and co").ends_with(" (dead)"));
}

#[test]
fn an_error_that_is_a_table_is_shown_by_content() {
    let (_folder, mut terminal) = Terminal::repl();
    let report = terminal.enter("error { code = 6 * 7 }");
    assert!(report.contains("code = 42") && report.contains("stack traceback"), "{report}");
}

#[test]
fn tasks_run_while_the_prompt_waits() {
    let folder = Folder::new();
    let mut terminal = Terminal::open(&folder, "exec env NO_COLOR=1 ciranda");
    terminal.enter("task, fs = require 'ciranda.task', require 'ciranda.fs'");
    terminal.enter(
        "task.spawn(function() repeat task.sleep(0.01) until fs.stat 'go' \
           print(6 * 7 .. '!') task.sleep(1000) end)",
    );
    terminal.press("math.maxint");
    terminal.until("maxint");
    let _folder = folder.with("go", "");
    assert!(terminal.until("42!").ends_with("\x1b[K"), "the entry is erased first");
    terminal.until("> math.maxint");
    assert_eq!(terminal.enter("\t"), i64::MAX.to_string());

    terminal.enter("t = task.spawn(function() while true do print 'flood' task.yield() end end)");
    terminal.until("flood");
    terminal.enter("t:cancel()");
    terminal.press("task.spawn(function() task.sleep(0.2) print(6 * 9 .. '!') os.exit() end)\r");
    terminal.until("54!");
}

#[test]
fn ctrl_c_stops_any_code_and_keeps_the_state() {
    let (_folder, mut terminal) = Terminal::repl();
    terminal.enter("local kept = 42; function spin() print(('go'):upper()) while true do end end");
    for code in [
        "coroutine.wrap(function () while true do pcall(spin) end end)()",
        "setmetatable({}, {__tostring = spin})",
        "print(('go'):upper()) string.find(('a'):rep(1e5), ('a*'):rep(9) .. 'b')",
    ] {
        terminal.press(&format!("{code}\r"));
        terminal.until("GO");
        terminal.press("\x03");
        assert!(terminal.until(READING).contains("interrupted!"), "{code}");
        assert_eq!(terminal.enter("kept"), "42");
    }
    terminal.press("if kept then\r\x03");
    terminal.until(READING);
    assert_eq!(terminal.enter("kept"), "42");
}

#[test]
fn ctrl_d_leaves_and_history_lasts() {
    let folder = Folder::new();
    let mut first = Terminal::open(&folder, "ciranda; echo status $?");
    assert_eq!(first.enter("6 *\r7"), "42");
    first.press("\x04");
    first.until("status 0");
    assert_eq!(Terminal::open(&folder, "exec ciranda").enter("\x1b[A"), "42");
}

#[test]
fn code_is_coloured_unless_that_is_refused() {
    let folder = Folder::new();
    let mut coloured = Terminal::open(&folder, "NO_COLOR= exec ciranda");
    coloured.press("not 'a'");
    coloured.until("\x1b[35mnot\x1b[0m \x1b[32m'a'\x1b[0m");
    assert!(screen(&folder, "NO_COLOR= ciranda -e 'x()'").contains("\x1b[1;31m^\x1b[0m"));

    let mut plain = Terminal::open(&folder, "exec ciranda");
    plain.press("not 'a'\r");
    assert!(!plain.until("false").contains("\x1b[35m"));
}

#[test]
fn an_error_shows_its_line_with_a_caret() {
    let folder = Folder::new()
        .with("run.lua", "x = 1\r\n\tlocal speed = confg.speed\r\n")
        .with("syntax.lua", "Local x = '\x1b[2J'")
        .with("outer.lua", "coroutine.wrap(dofile) 'run.lua'");
    let excerpt = "(global 'confg')\n 2 |     local speed = confg.speed\n   |                   ^^^^^\nstack traceback:\n";
    assert!(screen(&folder, "ciranda run.lua").contains(excerpt));
    assert!(screen(&folder, "ciranda outer.lua").contains(excerpt));
    let syntax = screen(&folder, "ciranda syntax.lua");
    assert!(syntax.contains("\n   | ^^^^^\nhelp: ") && !syntax.contains('\x1b'), "{syntax}");
    assert!(
        !screen(&folder, "ciranda --sandbox -e 'error(\"run.lua:2: x\", 0)'").contains("confg")
    );
}
