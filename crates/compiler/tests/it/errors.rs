//! Syntax errors.

use ciranda_compiler::{CompileError, Options};

use crate::{compile_with, error, message};

/// Sources, each with the message that Lua 5.4.8 gives for it.
const CASES: &[(&str, &str)] = &[
    ("while x do function f() x() x() break end end", "s:1: break outside loop at line 1"),
    ("break", "s:1: break outside loop at line 1"),
    ("do break end\n\nx=1", "s:3: break outside loop at line 1"),
    ("while x do function f() break end end", "s:1: break outside loop at line 1"),
    ("goto a\n\nx=1", "s:3: no visible label 'a' for <goto> at line 1"),
    ("function f() goto a\n end\n x", "s:3: no visible label 'a' for <goto> at line 1"),
    ("::a::\n::a::\nx=1", "s:3: label 'a' already defined on line 2"),
    ("::a:: do ::a:: end", "s:1: label 'a' already defined on line 1"),
    ("goto a do ::a:: end", "s:1: no visible label 'a' for <goto> at line 1"),
    ("goto a\nlocal x\n::a::\nx=1", "s:4: <goto a> at line 1 jumps into the scope of local 'x'"),
    (
        "repeat goto a local x ::a:: until x",
        "s:1: <goto a> at line 1 jumps into the scope of local 'x'",
    ),
    ("local x<const> =1;x=2", "s:1: attempt to assign to const variable 'x'"),
    ("local x<close> =f();y,x=2", "s:1: attempt to assign to const variable 'x'"),
    ("local x<const> ={} function f() x=1 end", "s:1: attempt to assign to const variable 'x'"),
    ("local x<const> =1;function x() end", "s:1: attempt to assign to const variable 'x'"),
    ("local x<foo> =1", "s:1: unknown attribute 'foo'"),
    ("local x<close>,y<close> =1", "s:1: multiple to-be-closed variables in local list"),
    ("function f() return ... end", "s:1: cannot use '...' outside a vararg function near '...'"),
    ("for a b", "s:1: '=' or 'in' expected near 'b'"),
    ("for 1", "s:1: <name> expected near '1'"),
    ("for i=1 do", "s:1: ',' expected near 'do'"),
    ("f(", "s:1: unexpected symbol near <eof>"),
    ("f:x", "s:1: function arguments expected near <eof>"),
    ("a.1", "s:1: syntax error near '.1'"),
    ("a,b", "s:1: '=' expected near <eof>"),
    ("f() = 1", "s:1: syntax error near '='"),
    ("(a) = 1", "s:1: syntax error near '='"),
    ("(f())", "s:1: syntax error near <eof>"),
    ("a", "s:1: syntax error near <eof>"),
    ("x='a\\65\nb'", "s:1: unfinished string near ''aA'"),
    ("x='a\\65\\q'", "s:1: invalid escape sequence near ''aA\\q'"),
    ("x='a\\u{41}\\x4z'", "s:1: hexadecimal digit expected near ''aA\\x4z'"),
    ("x='\\u1'", "s:1: missing '{' near ''\\u1'"),
    ("x='\\u{1'", "s:1: missing '}' near ''\\u{1''"),
    ("x='\\u{80000000}'", "s:1: UTF-8 value too large near ''\\u{80000000'"),
    ("x='\\256x'", "s:1: decimal escape too large near ''\\256x'"),
    ("x='a\\", "s:1: unfinished string near <eof>"),
    ("'a\\65\\n'", "s:1: unexpected symbol near ''aA\n''"),
    ("[==[\na\r\nb]==]", "s:3: unexpected symbol near '[==[a\nb]==]'"),
    ("x=[==a", "s:1: invalid long string delimiter near '[=='"),
    ("--[[\n", "s:2: unfinished long comment (starting at line 1) near <eof>"),
    ("x=[[\n", "s:2: unfinished long string (starting at line 1) near <eof>"),
    ("x=1e+", "s:1: malformed number near '1e+'"),
    ("x=0x", "s:1: malformed number near '0x'"),
    ("x=1..2", "s:1: malformed number near '1..2'"),
    ("x=1x2y", "s:1: malformed number near '1x'"),
    ("x=0xep+1z", "s:1: malformed number near '0xep+1z'"),
    ("x=\0", "s:1: unexpected symbol"),
    ("'a\0b'", "s:1: unexpected symbol near ''a'"),
    ("x=\x7F", "s:1: unexpected symbol near '<\\127>'"),
    ("x=!", "s:1: unexpected symbol near '!'"),
    ("x=}", "s:1: unexpected symbol near '}'"),
    ("function f(a,1", "s:1: <name> or '...' expected near '1'"),
    ("function f(a b", "s:1: ')' expected near 'b'"),
    ("if x\n\n", "s:3: 'then' expected near <eof>"),
    ("if x then\n", "s:2: 'end' expected (to close 'if' at line 1) near <eof>"),
    ("return 1 x", "s:1: <eof> expected near 'x'"),
    ("return;;", "s:1: <eof> expected near ';'"),
    ("x={a\n\nb 'c\n", "s:3: '}' expected (to close '{' at line 1) near 'b'"),
    ("x={a 'c\n", "s:1: unfinished string near ''c'"),
    ("::a", "s:1: '::' expected near <eof>"),
    ("x=a[1", "s:1: ']' expected near <eof>"),
    ("repeat\n", "s:2: 'until' expected (to close 'repeat' at line 1) near <eof>"),
    ("end", "s:1: <eof> expected near 'end'"),
    ("f\n(\n1 2", "s:3: ')' expected (to close '(' at line 2) near '2'"),
    ("x=(\n1 2", "s:2: ')' expected (to close '(' at line 1) near '2'"),
    ("x=function\n(\n)\n", "s:4: 'end' expected (to close 'function' at line 2) near <eof>"),
    ("local function\nf\n(\n)\n", "s:5: 'end' expected (to close 'function' at line 3) near <eof>"),
    ("function\nf\n(\n)\n", "s:5: 'end' expected (to close 'function' at line 1) near <eof>"),
    ("goto nowhere x = = 1", "s:1: unexpected symbol near '='"),
];

#[test]
fn messages_are_those_of_the_reference() {
    for (source, expected) in CASES {
        assert_eq!(message(source), *expected, "for {source:?}");
    }
}

#[test]
fn messages_keep_bytes_that_are_not_text() {
    assert_eq!(error(b"'\xE9'").message, b"s:1: unexpected symbol near ''\xE9''");
}

#[test]
fn an_error_points_at_its_token() {
    let place = |source| (error(source).line, error(source).span);
    assert_eq!(place("x = 1\n-- note\ny = then"), (3, 18..22));
    assert_eq!(place("x = 'a\\qb'"), (1, 4..8));
    assert_eq!(place("if x then\n"), (2, 10..10));
}

#[test]
fn only_an_error_at_the_end_is_incomplete() {
    for source in ["if x then", "x =", "x = [[a", "--[[", "f(1,", "x = 'a\\"] {
        assert!(error(source).is_incomplete(), "{source}");
    }
    for source in ["x = )", "break", "x = 'a\n", "'near <eof>'"] {
        assert!(!error(source).is_incomplete(), "{source}");
    }
}

#[test]
fn a_source_cut_anywhere_compiles_or_is_refused() {
    let source = concat!(
        include_str!("listings/loops.lua"),
        include_str!("listings/closing.lua"),
        "while x do local function f() local k <const> = 1 goto out ::out:: end break end\n",
        include_str!("listings/calls.lua"),
    );
    for cut in 0..source.len() {
        if let Err(CompileError::Syntax(error)) =
            compile_with(&source.as_bytes()[..cut], Options::default())
        {
            assert!(error.span.end <= cut, "{error:?}");
        }
    }
}
