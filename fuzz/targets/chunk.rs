//! A binary chunk with its checksum put right, loaded and run.

#![no_main]

use ciranda::Libs;
use ciranda_bytecode::chunk;
use ciranda_fuzz::untrusted;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut bytes = input.to_vec();
    chunk::seal(&mut bytes);
    if chunk::read(&bytes).is_ok() {
        let libs = Libs::Safe | Libs::Debug | Libs::BinaryChunks;
        untrusted::run(libs, &bytes, |lua| lua.load_binary("chunk", &bytes));
    }
});
