//! The code for each construct. Every Lua file in `listings/` has a snapshot of its disassembly.

use std::sync::Arc;

use ciranda_bytecode::{Constant, Instruction, disassemble};

use crate::chunk;

macro_rules! listings {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            let source = include_str!(concat!("listings/", stringify!($name), ".lua"));
            insta::with_settings!({ snapshot_path => "listings", prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(stringify!($name), disassemble(&chunk(source)));
            });
        }
    )*};
}

listings!(assignments, calls, closing, conditions, expressions, lines, loops);

#[test]
fn constants_are_shared_only_when_identical() {
    let main = chunk("return 1, 1.0, 0.0, -0.0, 'x', 1, 1.0, 0.0, -0.0, 'x'").main;
    assert_eq!(
        format!("{:?}", &main.constants[..4]),
        "[Int(1), Float(1.0), Float(0.0), Float(-0.0)]"
    );
    assert_eq!(main.constants.len(), 5);
}

#[test]
fn equal_strings_are_one_allocation_across_functions() {
    let main = chunk("local function f(t) return t.key end return 'key'").main;
    let (Constant::Str(outer), Constant::Str(inner)) =
        (&main.constants[0], &main.children[0].constants[0])
    else {
        panic!("both functions start with the string");
    };
    assert!(Arc::ptr_eq(outer, inner));
}

#[test]
fn list_items_are_stored_fifty_at_a_time() {
    let main = chunk(&format!("return {{{} ...}}", "1,".repeat(120))).main;
    let offsets = main.code.iter().filter_map(|instruction| match instruction {
        Instruction::SetList { offset, .. } => Some(*offset),
        _ => None,
    });
    assert_eq!(offsets.collect::<Vec<_>>(), [0, 50, 100]);
    assert_eq!(main.frame_size, 51);
}

#[test]
fn a_template_has_at_most_64_keys() {
    let template_sizes = |keys: usize| {
        let fields: String = (0..keys).map(|key| format!("k{key} = 1, k0 = 2, ")).collect();
        chunk(&format!("return {{{fields}}}, {{{fields}}}"))
            .main
            .templates
            .iter()
            .map(|keys| keys.len())
            .collect::<Vec<_>>()
    };
    assert_eq!(template_sizes(64), [64]);
    assert_eq!(template_sizes(65), [0; 0]);
}
