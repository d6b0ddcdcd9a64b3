//! Packed entries in a binary chunk, which may be forged.

use std::sync::Arc;

use ciranda_bytecode::entries::{MAX_PACKED_BYTES, PackedEntries};
use ciranda_bytecode::{Constant, Prototype, chunk};
use ciranda_compiler::{Options, compile};
use ciranda_vm::Vm;

const VERSION_OFFSET: usize = 38;

/// A function whose last constant is a packed run.
fn packed_function() -> (Prototype, PackedEntries) {
    let entries = "{ name = 'text', 1, -2.5, [true] = { nil } }, ".repeat(4);
    let source = format!("local _ = false and a{} return {{ {entries} }}", ".a".repeat(1100));
    let main = compile(source.as_bytes(), b"=test", Options::default()).unwrap().main;
    let Some(Constant::Entries(run)) = main.constants.last() else { panic!("nothing is packed") };
    (Prototype::clone(&main), PackedEntries::clone(run))
}

fn chunk_with(function: &Prototype, run: PackedEntries) -> Vec<u8> {
    let mut function = function.clone();
    *function.constants.last_mut().unwrap() = Constant::Entries(Arc::new(run));
    chunk::write(None, &function, true)
}

/// Version 2 is kept for good: these bytes may not change.
#[test]
fn the_format_is_stable() {
    let (function, run) = packed_function();
    let first = b"\x06\x02\x00\x02\x09\x04name\x05\x04text\x03\x02\x04\0\0\0\0\0\0\x04\xc0\x08\x02\x06\x01\0\0\0\x07\x07";
    assert!(run.bytes.starts_with(&[first, &b"\x06\x02\x00\x02\x0a\x00"[..]].concat()), "{run:?}");
    let mut bytes = chunk_with(&function, run);
    assert_eq!(bytes[VERSION_OFFSET], 2);
    assert_eq!(chunk::read(&bytes).unwrap().chunk().main.constants, function.constants);
    bytes[VERSION_OFFSET] = 1;
    assert!(chunk::read(&bytes).is_err());
}

#[test]
fn a_run_cannot_be_huge_or_claim_a_huge_list() {
    let (function, run) = packed_function();
    let long = PackedEntries { bytes: vec![0; MAX_PACKED_BYTES + 1].into(), ..run };
    for forged in [long, PackedEntries { offset: 1 << 24, ..run }] {
        assert!(chunk::read(&chunk_with(&function, forged)).is_err());
    }
}

#[test]
fn a_damaged_run_gives_a_table_or_an_error() {
    let (function, run) = packed_function();
    let mut forgeries = vec![[6, 0xff, 0xff, 0xff].repeat(5000)];
    for (position, byte) in
        (0..40).flat_map(|position| (0..12).chain([0xff]).map(move |it| (position, it)))
    {
        forgeries.push(run.bytes.to_vec());
        forgeries.last_mut().unwrap()[position] = byte;
    }
    let (mut vm, mut errors) = (Vm::new().unwrap(), 0);
    for bytes in &forgeries {
        let forged = chunk_with(&function, PackedEntries { offset: 0, bytes: bytes[..].into() });
        let loaded = vm.load(&chunk::read(&forged).unwrap(), vm.globals().into()).unwrap();
        vm.push(loaded).unwrap();
        errors += usize::from(vm.call(0).is_err());
        vm.truncate(0);
    }
    assert!(0 < errors && errors < forgeries.len(), "{errors}");
}
