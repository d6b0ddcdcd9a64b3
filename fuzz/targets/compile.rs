//! Any bytes as source. The compiler accepts what the reference accepts, words its errors alike, and
//! makes code that verifies and survives a dump.

#![no_main]

use std::cell::RefCell;

use ciranda_bytecode::{Verified, chunk, disassemble};
use ciranda_compiler::Options;
use ciranda_fuzz::twins::Twins;

thread_local! {
    static TWINS: RefCell<Twins> =
        Twins::new("return select(2, load(..., '=source', 't')) or 'accepted'").into();
}

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let mut end = 0;
    for (_, span) in ciranda_lexer::tokens(source) {
        assert!(end <= span.start && span.start <= span.end && span.end <= source.len());
        end = span.end;
    }
    if let Ok(compiled) = ciranda_compiler::compile(source, b"=source", Options::default()) {
        let verified = Verified::new(compiled).expect("the compiler's code verifies");
        let dump = |code: &Verified| chunk::write(None, &code.chunk().main, false);
        let bytes = dump(&verified);
        assert_eq!(dump(&chunk::read(&bytes).expect("a dump loads")), bytes);
        assert!(!disassemble(verified.chunk()).is_empty());
    }
    // The reference cuts a message short at a zero byte.
    if !source.contains(&0) {
        TWINS.with_borrow_mut(|twins| twins.compare(&[source]));
    }
});
