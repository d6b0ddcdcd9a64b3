//! A compiler that is used again gives what a new one would.

use ciranda_compiler::{Compiler, Options, compile};

#[test]
fn nothing_carries_over_from_one_chunk_to_the_next() {
    let too_many_registers = format!("local a = 'k' f({}1)", "a, 'k', ".repeat(150));
    let sources = [
        "local a, _ENV <const> = 1, nil; return function() return a, 'k' end",
        "return a, b, 'k', { k = 1 }",
        "local a goto b do local c ::a:: ",
        "::b:: goto a",
        "for a = 1, 2 do break end ::a:: goto a",
        &too_many_registers,
        "break",
        "",
    ];
    let mut compiler = Compiler::default();
    for source in
        sources.iter().flat_map(|first| sources.iter().flat_map(move |second| [first, second]))
    {
        let expected =
            compile(source.as_bytes(), b"=s", Options::default()).map(|chunk| chunk.main);
        assert_eq!(
            compiler.compile(source.as_bytes(), b"=s", Options::default()),
            expected,
            "{source}"
        );
    }
}
