//! Each rule of the verifier, on code that breaks it.

use std::sync::Arc;

use ciranda_bytecode::Count::{Fixed, Open};
use ciranda_bytecode::Instruction::*;
use ciranda_bytecode::*;

use crate::sample::*;

const OPEN_VARARG: Instruction = Vararg { first: Reg(2), count: Open };
const ITERATE: Instruction = ForInCall { state: Reg(0), variables: 1 };
const REPEAT: Instruction = ForInLoop { state: Reg(0), body: Pc(0) };

fn violation(main: Prototype) -> Option<Violation> {
    Verified::new(chunk(main)).err().map(|error| error.violation)
}

#[track_caller]
fn refuses(code: &[Instruction], expected: Violation) {
    assert_eq!(violation(function(code)), Some(expected), "{code:?}");
}

#[track_caller]
fn refuses_after(change: impl FnOnce(&mut Prototype), expected: Violation) {
    let mut main = everything();
    change(&mut main);
    assert_eq!(violation(main), Some(expected));
}

#[test]
fn accepts_code_at_every_limit() {
    assert_eq!(violation(everything()), None);
    assert_eq!(violation(empty()), None);
    assert_eq!(violation(function(&[OPEN_VARARG, Return { first: Reg(2), count: Open }])), None);
    let captures = vec![Capture::Local(Reg(255)); MAX_UPVALUES];
    assert_eq!(violation(Prototype { captures, ..empty() }), None);
}

#[test]
fn registers_and_ranges_lie_in_the_frame() {
    for instruction in [
        Move { dst: Reg(8), src: Reg(0) },
        Move { dst: Reg(0), src: Reg(8) },
        SetIndex { table: Reg(0), key: reg(0), value: reg(8) },
        ToBeClosed { variable: Reg(8) },
        LoadNil { first: Reg(2), count: 7 },
        LoadNil { first: Reg(255), count: 2 },
        GetMethod { dst: Reg(7), object: Reg(0), key: KEY },
        SetList { table: Reg(2), count: Fixed(6), offset: 0 },
        Concat { first: Reg(6), count: 3 },
        Call { function: Reg(2), args: Fixed(6), results: Fixed(0) },
        Call { function: Reg(2), args: Fixed(0), results: Fixed(7) },
        TailCall { function: Reg(2), args: Fixed(6) },
        Return { first: Reg(8), count: Fixed(1) },
        Return { first: Reg(9), count: Fixed(0) },
        Vararg { first: Reg(7), count: Fixed(2) },
        Vararg { first: Reg(9), count: Open },
        Close { from: Reg(9) },
        ForPrepare { state: Reg(5), exit: Pc(1) },
        ForLoop { state: Reg(5), body: Pc(0) },
        ForInCall { state: Reg(2), variables: 1 },
        ForInCall { state: Reg(0), variables: 5 },
    ] {
        refuses(&[instruction], Violation::Register);
    }
    refuses_after(|main| main.parameters = FRAME_SIZE + 1, Violation::Parameters);
}

#[test]
fn what_is_named_exists() {
    refuses(&[LoadConst { dst: Reg(0), value: Const(2) }], Violation::Constant);
    refuses(
        &[GetIndex { dst: Reg(0), table: Reg(0), key: Operand::Const(Const(2)) }],
        Violation::Constant,
    );
    refuses(&[GetUpvalue { dst: Reg(0), upvalue: UpvalueIndex(1) }], Violation::Upvalue);
    refuses(&[Closure { dst: Reg(0), child: 1 }], Violation::Child);
    refuses(
        &[NewTable { dst: Reg(0), items: 0, fields: 0, template: Some(1) }],
        Violation::Template,
    );
    refuses(&[Jump { target: Pc(2) }], Violation::JumpTarget);
    refuses_after(|main| main.is_vararg = false, Violation::NotVararg);
}

#[test]
fn keys_are_strings() {
    refuses(&[GetUpvalueField { dst: Reg(0), upvalue: ENV, key: ONE }], Violation::KeyNotString);
    refuses(&[SetUpvalueField { upvalue: ENV, key: ONE, value: reg(0) }], Violation::KeyNotString);
    refuses(&[GetMethod { dst: Reg(0), object: Reg(0), key: ONE }], Violation::KeyNotString);
    refuses_after(|main| main.templates.push([ONE].into()), Violation::KeyNotString);
    refuses_after(|main| main.templates.push([Const(99)].into()), Violation::KeyNotString);
}

#[test]
fn a_template_has_no_key_twice() {
    for key in ["short".into(), "long".repeat(100)] {
        let constants = vec![Constant::Str(text(&key)), Constant::Str(text(&key))];
        let main = Prototype { constants, templates: vec![[Const(0), Const(1)].into()], ..empty() };
        assert_eq!(violation(main), Some(Violation::RepeatedTemplateKey));
    }
}

#[test]
fn counts_are_plausible() {
    refuses(&[Concat { first: Reg(0), count: 1 }], Violation::Count);
    refuses(&[ForInCall { state: Reg(0), variables: 0 }, REPEAT], Violation::Count);
    refuses(
        &[NewTable { dst: Reg(0), items: 511, fields: 0, template: None }],
        Violation::TableSize,
    );
    refuses(&[NewTable { dst: Reg(0), items: 0, fields: 3, template: None }], Violation::TableSize);
    refuses(&[SetList { table: Reg(0), count: Fixed(1), offset: 511 }], Violation::TableSize);
}

#[test]
fn captures_fit_the_parent() {
    for capture in [Capture::Local(Reg(FRAME_SIZE)), Capture::Upvalue(UpvalueIndex(1))] {
        refuses_after(
            |main| Arc::make_mut(&mut main.children[0]).captures.push(capture),
            Violation::Capture,
        );
    }
    refuses_after(
        |main| main.captures = vec![main.captures[0]; MAX_UPVALUES + 1],
        Violation::TooManyUpvalues,
    );
}

#[test]
fn code_cannot_run_off_its_end() {
    refuses_after(|main| main.code[31] = Close { from: Reg(0) }, Violation::RunsOffEnd);
    refuses_after(|main| main.code[31] = OPEN_VARARG, Violation::RunsOffEnd);
    refuses_after(|main| main.children.push(Arc::default()), Violation::RunsOffEnd);
}

#[test]
fn only_loops_and_plain_jumps_go_back() {
    let (lhs, rhs, expect, target) = (reg(0), reg(0), true, Pc(0));
    refuses(&[JumpIf { value: Reg(0), expect, target }], Violation::JumpDirection);
    refuses(
        &[JumpCompare { op: CompareOp::Less, lhs, rhs, expect, target }],
        Violation::JumpDirection,
    );
    refuses(&[ForPrepare { state: Reg(0), exit: target }], Violation::JumpDirection);
    refuses(
        &[ITERATE, REPEAT, ForInPrepare { state: Reg(0), call: target }],
        Violation::JumpDirection,
    );
    refuses(&[ForLoop { state: Reg(0), body: Pc(1) }], Violation::JumpDirection);
    refuses(&[ITERATE, ForInLoop { state: Reg(0), body: Pc(2) }], Violation::JumpDirection);
}

#[test]
fn open_results_meet_an_open_input() {
    refuses(&[OPEN_VARARG], Violation::OpenCount);
    refuses(&[Call { function: Reg(0), args: Fixed(0), results: Open }], Violation::OpenCount);
    refuses(&[TailCall { function: Reg(0), args: Fixed(0) }], Violation::OpenCount);
    let takers: [&[Instruction]; 4] = [
        &[Call { function: Reg(2), args: Open, results: Fixed(0) }],
        &[TailCall { function: Reg(2), args: Open }, Return { first: Reg(2), count: Open }],
        &[SetList { table: Reg(2), count: Open, offset: 0 }],
        &[Return { first: Reg(3), count: Open }],
    ];
    for taker in takers {
        let after = |before: &[Instruction]| [before, taker].concat();
        refuses(taker, Violation::OpenCount);
        refuses(&after(&[OPEN_VARARG]), Violation::OpenCount);
        let producer = Vararg { first: Reg(3), count: Open };
        assert_eq!(violation(function(&after(&[producer]))), None);
        refuses(&after(&[Jump { target: Pc(2) }, producer]), Violation::JumpIntoPair);
    }
}

#[test]
fn a_generic_loop_is_whole() {
    refuses(&[ITERATE], Violation::GenericLoop);
    refuses(&[REPEAT], Violation::JumpIntoPair);
    refuses(&[RETURN, REPEAT], Violation::GenericLoop);
    refuses(&[ITERATE, ForInLoop { state: Reg(7), body: Pc(0) }], Violation::GenericLoop);
    refuses(&[ForInPrepare { state: Reg(0), call: Pc(1) }], Violation::GenericLoop);
    refuses(
        &[ForInPrepare { state: Reg(7), call: Pc(1) }, ITERATE, REPEAT],
        Violation::GenericLoop,
    );
    refuses(&[Jump { target: Pc(2) }, ITERATE, REPEAT], Violation::JumpIntoPair);
}

#[test]
fn debug_tables_match_the_code() {
    refuses_after(|main| main.debug.lines.truncate(1), Violation::DebugInfo);
    refuses_after(|main| main.debug.upvalue_names.push(text("extra")), Violation::DebugInfo);
    refuses_after(|main| main.debug.locals.push(local("late", 0, 33)), Violation::DebugInfo);
    refuses_after(|main| main.debug.locals.push(local("backward", 2, 1)), Violation::DebugInfo);
    refuses_after(
        |main| main.debug.locals.extend(vec![local("crowd", 9, 10); 7]),
        Violation::DebugInfo,
    );
}

#[test]
fn nesting_is_limited() {
    on_small_stack(|| {
        assert_eq!(violation(nested(MAX_NESTING)), None);
        assert_eq!(violation(nested(MAX_NESTING + 1)), Some(Violation::TooDeep));
        assert_eq!(violation(nested(20_000)), Some(Violation::TooDeep));
    });
}

#[test]
fn an_error_says_where() {
    let main = Prototype { line_defined: 7, ..function(&[RETURN, Close { from: Reg(9) }]) };
    assert_eq!(
        Verified::new(chunk(main)).unwrap_err().to_string(),
        "register out of range at instruction 1 of the function at line 7"
    );
}
