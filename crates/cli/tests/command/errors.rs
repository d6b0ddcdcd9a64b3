//! What an error prints when standard error is not a terminal.

use crate::Folder;

#[test]
fn a_runtime_error_has_the_reference_report() {
    let folder =
        Folder::new().with("s.lua", "local function f() return 1 + x end\nprint('before') f()");
    let outcome = folder.fails("ciranda s.lua", "");
    assert_eq!(outcome.stdout, "before\n");
    assert_eq!(
        outcome.stderr,
        "ciranda: s.lua:1: attempt to perform arithmetic on a nil value (global 'x')\n\
         stack traceback:\n\ts.lua:1: in local 'f'\n\ts.lua:2: in main chunk\n\t[C]: in ?\n"
    );
}

#[test]
fn a_script_that_cannot_load_says_why() {
    let folder = Folder::new().with("s.lua", "x = = 1 +");
    folder.fails("ciranda gone.lua", "cannot open gone.lua: No such file or directory\n");
    folder.fails("ciranda .", "cannot read .: Is a directory\n");
    folder.fails("ciranda s.lua", "s.lua:1: unexpected symbol near '='\n");
    folder.fails("echo 'error\"x\"' | ciranda", "stdin:1: x\n");
}

#[test]
fn an_error_object_describes_itself_or_is_named() {
    let folder = Folder::new();
    let raise = |handler: &str| {
        format!("ciranda -e 'error(setmetatable({{}}, {{__tostring = {handler}}}))'")
    };
    assert_eq!(folder.run(&raise("function () return \"mine\" end")).stderr, "ciranda: mine\n");
    for handler in ["error", "rawlen"] {
        folder.fails(&raise(handler), "(error object is a table value)\nstack traceback:");
    }
    folder.fails("ciranda -e 'error()'", "(error object is a nil value)\n");
}

#[test]
fn a_repeated_error_has_its_own_traceback() {
    for raise in ["error('same')", "error('same', 0)", "error(_G)"] {
        let entries = format!("function a() {raise} end function b() {raise} end\na();\nb();\n");
        let errors = Folder::new().with("entries", entries).run("ciranda -i < entries").stderr;
        let culprits: Vec<_> = errors
            .lines()
            .filter_map(|line| line.strip_prefix("\tstdin:1: in function "))
            .collect();
        assert_eq!(culprits, ["'a'", "'b'"], "{raise}");
    }
}

#[test]
fn an_error_out_of_wrap_shows_the_coroutine() {
    let source =
        "local function inner()\n  error({})\nend\ncoroutine.wrap(function ()\n  inner()\nend)()";
    let outcome = Folder::new()
        .with("s.lua", source)
        .fails("ciranda s.lua", "(error object is a table value)\n");
    let (reference, more) =
        outcome.stderr.split_once("in the coroutine where the error arose:\n").unwrap();
    assert!(reference.ends_with("\ts.lua:6: in main chunk\n\t[C]: in ?\n"), "{reference}");
    assert_eq!(
        more,
        "\t[C]: in function 'error'\n\ts.lua:2: in upvalue 'inner'\n\ts.lua:5: in function <s.lua:4>\n"
    );
}

fn help(source: impl AsRef<[u8]>) -> Option<String> {
    let outcome = Folder::new().with("s.lua", source).fails("ciranda s.lua", "s.lua:");
    outcome.stderr.lines().find_map(|line| line.strip_prefix("help: ")).map(str::to_owned)
}

#[test]
fn pasted_code_gets_its_cause_named() {
    let cases: [(&[u8], &str); 19] = [
        (b"\x1b[35mlocal\x1b[0m x", "at the start, this is a terminal's escape code"),
        ("local café = 1".as_bytes(), "é (U+00E9) can stand only in a string"),
        (b"x = \x1b[32m1", "escape code"),
        (b"Function f(a)\n  Local b = a\nEnd", "write 'function' for 'Function' on line 1"),
        (b"if x then\n  f()\nEnd\n\nprint(1)", "write 'end' for 'End' on line 3"),
        (b"if x then f() End", "write 'end' for 'End' on line 1"),
        (b"If (x) Then f() End", "write 'if' for 'If' on line 1"),
        (b"End = 1\nLocal x", "write 'local' for 'Local' on line 2"),
        (b"if a ~ = b then end", "'~ ='"),
        (b"if a = = b then end", "=="),
        (b"if a != b then end", "~=, not !="),
        (b"if a && b then end", "'and'"),
        ("print(“hi”)".as_bytes(), "curly quote"),
        ("print(\"hi”)\n".as_bytes(), "curly quote"),
        (b"print(\x93hi\x94)", "curly quote"),
        ("local\u{A0}x = 1".as_bytes(), "no-break space"),
        (b"local\xA0x = 1", "no-break space"),
        ("print（1）".as_bytes(), "write ("),
        (b"\xFF\xFEx\0=\x001\0", "UTF-16"),
    ];
    for (source, cause) in cases {
        let help = help(source);
        assert!(
            help.as_ref().is_some_and(|help| help.contains(cause)),
            "{}: {help:?}",
            source.escape_ascii()
        );
    }
}

#[test]
fn other_syntax_errors_get_no_help() {
    for source in
        ["local End = 1\nx = End +", "t.End x", "x = 1 -- hi!\n)", "== 1", "print('a != b' 1)"]
    {
        assert_eq!(help(source), None, "{source}");
    }
}

#[test]
fn a_module_gets_help_too_but_load_does_not() {
    let folder = Folder::new().with("m.lua", "return 1 != 2");
    assert!(
        folder
            .fails("ciranda -l m", "error loading module 'm'")
            .stderr
            .contains("\nhelp: Lua writes")
    );
    folder.prints(
        "ciranda -e 'print(loadfile \"m.lua\")'",
        "nil\tm.lua:1: <eof> expected near '!'\n",
    );
}
