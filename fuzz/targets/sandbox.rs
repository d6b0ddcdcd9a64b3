//! Source text, run in a sandbox.

#![no_main]

use ciranda::Libs;
use ciranda_compiler::Options;
use ciranda_fuzz::untrusted;
use libfuzzer_sys::Corpus;

libfuzzer_sys::fuzz_target!(|source: &[u8]| -> Corpus {
    // Syntax errors are the `compile` target's.
    if ciranda_compiler::compile(source, b"=script", Options::default()).is_err() {
        return Corpus::Reject;
    }
    untrusted::run(Libs::Safe, source, |lua| lua.load("script", source));
    Corpus::Keep
});
