//! Limits, and sources that are long or deep.

use ciranda_compiler::limits::{MAX_LOCALS, MAX_NESTING, MAX_REGISTERS};

use crate::{chunk, message};

/// Well under the 256 KiB that a host must offer, so that its own frames fit too.
const SMALL_STACK: usize = 192 << 10;

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(SMALL_STACK).spawn(test).unwrap().join().unwrap();
}

fn names(prefix: &str, count: usize, separator: &str) -> String {
    (0..count).map(|index| format!("{prefix}{index}")).collect::<Vec<_>>().join(separator)
}

#[test]
fn locals() {
    chunk(&format!("local {}", names("a", MAX_LOCALS, ",")));
    assert_eq!(
        message(format!("\nfunction f()\nlocal {} = ", names("a", MAX_LOCALS + 1, ","))),
        "s:3: too many local variables (limit is 200) in function at line 2 near '='"
    );
}

#[test]
fn upvalues() {
    let source = |inner| {
        let (declared, used) =
            (|prefix, count| names(prefix, count, ","), |prefix, count| names(prefix, count, "+"));
        format!(
            "local {} function f() local {}\nreturn function() return {} + {} end end",
            declared("a", 150),
            declared("b", inner),
            used("a", 150),
            used("b", inner)
        )
    };
    assert_eq!(chunk(&source(105)).main.children[0].children[0].captures.len(), 255);
    assert_eq!(
        message(source(106)),
        "s:2: too many upvalues (limit is 255) in function at line 2 near 'end'"
    );
}

#[test]
fn registers() {
    let call = |args: usize| format!("f({}x)", "x,".repeat(args - 1));
    assert_eq!(chunk(&call(253)).main.frame_size, MAX_REGISTERS);
    assert_eq!(
        message(call(254)),
        "s:1: function or expression needs too many registers near <eof>"
    );
    assert_eq!(message(call(300)), "s:1: function or expression needs too many registers near 'x'");
}

#[test]
fn every_construct_either_fits_the_registers_or_is_refused() {
    let values = [
        "{1, 2, k = x}",
        "x .. x .. x",
        "x:m(...)",
        "x and {} or x[x]",
        "function() end",
        "u[x]",
        "x < x",
    ];
    for value in values {
        for args in 248..256 {
            let source =
                format!("local u return function(...) f({}{value}) end", "1,".repeat(args));
            if let Err(error) = crate::compile_with(source.as_bytes(), Default::default()) {
                assert!(error.to_string().contains("too many registers"), "{error}");
            }
        }
    }
}

#[test]
fn deep_nesting_fits_a_small_stack() {
    // Each level of the last five passes through as many kinds of operator as one level can.
    const EXPRESSIONS: [(&str, &str); 11] = [
        ("(", ")"),
        ("{", "}"),
        ("f(", ")"),
        ("x .. ", ""),
        ("x ^ ", ""),
        ("not ", ""),
        ("(", " + 1 .. x | 1 == 1 and x)"),
        ("f(", " + 1 .. x | 1 == 1 and x)"),
        ("x[", " + 1 .. x | 1 == 1 and x]"),
        ("u[", " + 1 .. x | 1 == 1 and x]"),
        ("{k = ", " + 1 .. x | 1 == 1 and x}"),
    ];
    const BLOCKS: [(&str, &str); 5] = [
        ("do ", " end"),
        ("if x then ", " end"),
        ("while x do ", " end"),
        ("repeat ", " until x"),
        ("function f() ", " end"),
    ];
    on_small_stack(|| {
        let expressions = EXPRESSIONS.map(|(open, close)| ("x = ", open, "x", close));
        for (head, open, core, close) in
            expressions.into_iter().chain(BLOCKS.map(|(open, close)| ("", open, "x = 1", close)))
        {
            let source = |depth: u32| {
                let (open, close) = (open.repeat(depth as usize), close.repeat(depth as usize));
                format!("local u function f() local x {head}{open}{core}{close} end")
            };
            chunk(&source(MAX_NESTING - 4));
            assert_eq!(
                message(source(MAX_NESTING)),
                "s:1: C stack overflow (more than 200 nested syntax levels)"
            );
        }
    });
}

#[test]
fn an_assignment_takes_200_targets_at_any_depth() {
    let source = |targets: usize| format!("do do a{} = (1) end end", ", a".repeat(targets - 1));
    chunk(&source(200));
    assert_eq!(message(source(201)), "s:1: C stack overflow (more than 200 assignment targets)");
}

#[test]
fn long_chains_do_not_recurse() {
    const LENGTH: usize = 10_000;
    on_small_stack(|| {
        for link in [" + x", " and x", " or x and x", " == x", ".t", "[1]", "()", ":m()"] {
            assert!(
                chunk(&format!("local x return x{}", link.repeat(LENGTH))).main.code.len() > LENGTH
            );
        }
        assert!(
            chunk(&format!("if x then{} end", " elseif x then".repeat(LENGTH))).main.code.len()
                > LENGTH
        );
        let jumps = format!("{} ::{}::", names("goto l", LENGTH, " "), names("l", LENGTH, ":: ::"));
        assert!(chunk(&jumps).main.code.len() > LENGTH);
    });
}
