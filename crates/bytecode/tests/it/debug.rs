//! The names that messages give to values, and the listing.

use ciranda_bytecode::Count::Fixed;
use ciranda_bytecode::Instruction::*;
use ciranda_bytecode::*;

use crate::sample::*;

const GLOBAL: Instruction = GetUpvalueField { dst: Reg(2), upvalue: ENV, key: KEY };

fn show(variable: Option<Variable>) -> String {
    variable.map_or("nothing".into(), |Variable { kind, name }| {
        format!("{kind} {}", name.escape_ascii())
    })
}

/// What register 2 is called after `code`, with the locals `t` and `_ENV` below it.
fn name_after(code: &[Instruction]) -> String {
    let mut main = function(code);
    let end = code.len() as u32;
    main.debug.locals = vec![local("t", 0, end + 1), local("_ENV", 0, end + 1)];
    show(main.describe_register(Reg(2), Pc(end)))
}

fn index(table: u8, key: Operand) -> Instruction {
    GetIndex { dst: Reg(2), table: Reg(table), key }
}

#[test]
fn a_temporary_is_named_after_what_made_it() {
    let key = Operand::Const(KEY);
    let upvalue = GetUpvalue { dst: Reg(2), upvalue: ENV };
    assert_eq!(name_after(&[GLOBAL]), "global key");
    assert_eq!(name_after(&[Move { dst: Reg(2), src: Reg(0) }]), "local t");
    assert_eq!(name_after(&[upvalue]), "upvalue _ENV");
    assert_eq!(name_after(&[LoadConst { dst: Reg(2), value: KEY }]), "constant key");
    assert_eq!(name_after(&[GetMethod { dst: Reg(2), object: Reg(0), key: KEY }]), "method key");
    assert_eq!(name_after(&[index(0, key)]), "field key");
    assert_eq!(name_after(&[index(1, key)]), "global key");
    assert_eq!(name_after(&[upvalue, index(2, reg(0))]), "global ?");
    assert_eq!(name_after(&[GLOBAL, index(2, key)]), "field key");
    assert_eq!(name_after(&[index(1, Operand::Const(ONE))]), "field integer index");
    assert_eq!(name_after(&[LoadConst { dst: Reg(3), value: KEY }, index(0, reg(3))]), "field key");
}

#[test]
fn computed_values_have_no_name() {
    assert_eq!(name_after(&[]), "nothing");
    assert_eq!(name_after(&[LoadConst { dst: Reg(2), value: ONE }]), "nothing");
    assert_eq!(name_after(&[GLOBAL, LoadNil { first: Reg(1), count: 2 }]), "nothing");
    assert_eq!(
        name_after(&[GLOBAL, GetMethod { dst: Reg(1), object: Reg(0), key: KEY }]),
        "nothing"
    );
    assert_eq!(
        name_after(&[GLOBAL, Call { function: Reg(2), args: Fixed(0), results: Fixed(1) }]),
        "nothing"
    );
}

#[test]
fn a_write_that_may_be_skipped_gives_no_name() {
    let skip_to = |target| JumpIf { value: Reg(2), expect: true, target: Pc(target) };
    assert_eq!(name_after(&[GLOBAL, skip_to(3), GLOBAL]), "nothing");
    assert_eq!(
        name_after(&[GLOBAL, skip_to(3), LoadNil { first: Reg(3), count: 1 }]),
        "global key"
    );
    assert_eq!(name_after(&[skip_to(1), GLOBAL]), "global key");
    assert_eq!(name_after(&[skip_to(3), GLOBAL]), "global key");
}

#[test]
fn a_long_chain_of_fields_needs_no_stack() {
    on_small_stack(|| assert_eq!(name_after(&vec![index(2, reg(2)); 50_000]), "field ?"));
}

#[test]
fn stripped_code_keeps_the_names_in_its_constants() {
    let mut main = function(&[GLOBAL, GetUpvalue { dst: Reg(3), upvalue: ENV }]);
    main.debug = DebugInfo::default();
    assert_eq!(show(main.describe_operand(reg(2), Pc(2))), "field key");
    assert_eq!(show(main.describe_operand(reg(3), Pc(2))), "upvalue ?");
    assert_eq!(show(main.describe_operand(Operand::Const(KEY), Pc(2))), "constant key");
    assert_eq!(main.line_at(Pc(0)), None);
}

#[test]
fn locals_take_turns_in_a_register() {
    let main = everything();
    let names = [1, 2, 8, 9].map(|pc| main.local_name(Reg(1), Pc(pc)));
    assert_eq!(names, [None, Some(&b"a"[..]), Some(b"a"), Some(b"b")]);
    assert_eq!(main.line_at(Pc(1)), Some(6));
}

#[test]
fn callees() {
    let main = everything();
    for (pc, expected) in [
        (0, "nothing"),
        (6, "metamethod newindex"),
        (9, "metamethod index"),
        (12, "metamethod idiv"),
        (13, "metamethod len"),
        (14, "metamethod concat"),
        (15, "metamethod lt"),
        (18, "metamethod eq"),
        (29, "for iterator for iterator"),
        (31, "metamethod close"),
        (32, "nothing"),
    ] {
        assert_eq!(show(main.describe_callee(Pc(pc))), expected, "at {pc}");
    }
    let tail_call = function(&[GLOBAL, TailCall { function: Reg(2), args: Fixed(0) }]);
    assert_eq!(show(tail_call.describe_callee(Pc(1))), "global key");
}

#[test]
fn short_sources() {
    let a = |count| "a".repeat(count);
    for (source, expected) in [
        ("=".into(), "".into()),
        (format!("={}b", a(59)), a(59)),
        (format!("@{}", a(59)), a(59)),
        (format!("@{}b", a(59)), format!("...{}b", a(55))),
        ("".into(), "[string \"\"]".into()),
        (a(44), format!("[string \"{}\"]", a(44))),
        (a(45), format!("[string \"{}...\"]", a(45))),
        ("a\nb".into(), "[string \"a...\"]".into()),
        ("a\0\nb".into(), "[string \"a\"]".into()),
    ] {
        assert_eq!(short_source(source.as_bytes()), expected.as_bytes(), "{source}");
    }
}

#[test]
fn listing() {
    insta::assert_snapshot!(disassemble(&chunk(everything())));
}
