//! Writing and reading binary chunks, whole and damaged.

use std::sync::Arc;

use ciranda_bytecode::chunk::{is_binary, read, seal, write};
use ciranda_bytecode::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::sample::{self, *};

const LUA_HEADER_SIZE: usize = 31;
const BODY_START: usize = 51;

fn dump(main: &Prototype) -> Vec<u8> {
    write(Some(b"@sample.lua"), main, false)
}

fn reason(bytes: &[u8]) -> String {
    read(bytes).unwrap_err().to_string()
}

/// Version 1 is kept for good: this snapshot may not change.
#[test]
fn the_format_is_stable() {
    let bytes = dump(&everything());
    let rows = bytes
        .chunks(24)
        .map(|row| row.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" "));
    insta::assert_snapshot!(rows.collect::<Vec<_>>().join("\n"));
    assert!(is_binary(&bytes) && !is_binary(b"return") && !is_binary(b""));
}

#[test]
fn stripping_leaves_only_the_code() {
    let stripped = read(&write(Some(b"name"), &everything(), true)).unwrap();
    let main = Arc::new(Prototype { debug: DebugInfo::default(), ..everything() });
    assert_eq!(stripped.chunk(), &Chunk { source: None, main });
}

#[test]
fn equal_strings_are_stored_once_and_shared() {
    let long = "x".repeat(1000);
    let with_long = || Prototype { constants: vec![Constant::Str(text(&long))], ..empty() };
    let bytes = dump(&Prototype { children: vec![Arc::new(with_long())], ..with_long() });
    assert!(bytes.len() < 1200);
    let main = read(&bytes).unwrap().chunk().main.clone();
    assert!(matches!(
        (&main.constants[0], &main.children[0].constants[0]),
        (Constant::Str(outer), Constant::Str(inner)) if Arc::ptr_eq(outer, inner)
    ));
}

#[test]
fn every_prefix_is_truncated_and_what_follows_is_ignored() {
    let bytes = dump(&everything());
    for len in 0..bytes.len() {
        assert_eq!(reason(&bytes[..len]), "truncated chunk");
    }
    assert!(read(&[&bytes[..], b"more"].concat()).is_ok());
}

#[test]
fn every_damaged_byte_is_noticed() {
    let bytes = dump(&everything());
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1;
        let error = read(&damaged).unwrap_err();
        assert!(at < BODY_START || error == ChunkError::Checksum, "{error} at {at}");
    }
}

#[test]
fn a_chunk_from_luac_is_named() {
    let foreign =
        [&dump(&empty())[..LUA_HEADER_SIZE], b"\x01\x80\x80\x80\x00\x01\x02\x82"].concat();
    assert!(reason(&foreign).starts_with("compiled by luac"));
}

#[test]
fn a_sealed_body_is_still_checked() {
    let cases: [(&[u8], &str); 8] = [
        (b"\0\0\0\0\x01\x7f", "malformed chunk: unknown opcode"),
        (b"\0\0\0\0\xff\xff\xff\xff\x0f", "malformed chunk: data runs past the end of the body"),
        (b"\x01\xfe\xff\xff\xff\x0f", "malformed chunk: data runs past the end of the body"),
        (b"\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x7f", "malformed chunk: number out of range"),
        (b"\x01\x01", "malformed chunk: unknown string"),
        (b"\0\0\0\0\0\0\0\0\0\0\x01\x01", "malformed chunk: line out of range"),
        (&[0; 15], "malformed chunk: data after the last function"),
        (&[0; 14], "invalid code: code runs off its end at instruction 0 of the main function"),
    ];
    for (body, expected) in cases {
        let mut bytes = [&dump(&empty())[..BODY_START], body].concat();
        seal(&mut bytes);
        assert_eq!(reason(&bytes), expected);
    }
}

#[test]
fn nesting_is_limited() {
    on_small_stack(|| {
        assert!(read(&dump(&nested(MAX_NESTING))).is_ok());
        assert_eq!(
            reason(&dump(&nested(MAX_NESTING + 1))),
            "malformed chunk: functions nested too deeply"
        );
    });
}

fn constants() -> impl Strategy<Value = Constant> + Clone {
    prop_oneof![
        any::<bool>().prop_map(Constant::Bool),
        (any::<i64>(), 0..64).prop_map(|(int, shift)| Constant::Int(int >> shift)),
        any::<f64>().prop_map(Constant::Float),
        vec(any::<u8>(), 0..3).prop_map(|bytes| Constant::Str(bytes.into())),
        (60..70usize).prop_map(|len| Constant::Str(vec![0; len].into())),
    ]
}

fn functions() -> impl Strategy<Value = Prototype> {
    let leaf = (vec(constants(), 0..12), vec(any::<u32>(), 32), any::<u32>()).prop_map(
        |(constants, lines, line_defined)| {
            let mut function = Prototype { line_defined, ..everything() };
            function.constants.extend(constants);
            function.debug.lines = lines;
            function
        },
    );
    leaf.clone().prop_recursive(3, 8, 3, move |inner| {
        (leaf.clone(), vec(inner, 0..3)).prop_map(|(mut parent, children)| {
            parent.children.extend(children.into_iter().map(Arc::new));
            parent
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(54),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_reads_back(main in functions()) {
        let loaded = read(&dump(&main)).unwrap();
        prop_assert_eq!(loaded.chunk(), &sample::chunk(main));
    }
}

#[test]
fn whatever_loads_after_a_change_can_be_listed_described_and_dumped() {
    let original = dump(&everything());
    let mut accepted = 0;
    for (at, byte) in
        (BODY_START..original.len()).flat_map(|at| [0, 1, 7, 30, 255].map(|byte| (at, byte)))
    {
        let mut bytes = original.clone();
        bytes[at] = byte;
        seal(&mut bytes);
        let Ok(loaded) = read(&bytes) else { continue };
        accepted += 1;
        let Chunk { source, main } = loaded.chunk();
        assert!(disassemble(loaded.chunk()).contains("registers="));
        for pc in (0..=main.code.len() as u32).map(Pc) {
            main.describe_callee(pc);
            main.describe_register(Reg(2), pc);
        }
        assert_eq!(read(&write(source.as_deref(), main, false)).unwrap().chunk(), loaded.chunk());
    }
    assert!(accepted > 100);
}

#[test]
fn a_monitor_hears_of_the_memory_that_decoding_takes_and_can_refuse_it() {
    let mut function = everything();
    function.constants.extend(vec![ciranda_bytecode::Constant::Nil; 100_000]);
    let bytes = write(None, &function, true);
    let mut most = 0;
    let outcome = ciranda_bytecode::chunk::read_monitored(&bytes, &mut |held| {
        most = held;
        held < 4 * bytes.len()
    });
    assert_eq!(outcome.unwrap_err(), ciranda_bytecode::ChunkError::Stopped);
    assert!(most >= size_of_val(function.constants.as_slice()));
}
