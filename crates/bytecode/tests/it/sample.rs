//! Functions for the other tests to work on.

use std::sync::Arc;

use ciranda_bytecode::Count::{Fixed, Open};
use ciranda_bytecode::Instruction::*;
use ciranda_bytecode::*;

pub const FRAME_SIZE: u8 = 8;
pub const KEY: Const = Const(0);
pub const ONE: Const = Const(1);
pub const ENV: UpvalueIndex = UpvalueIndex(0);
pub const RETURN: Instruction = Return { first: Reg(0), count: Fixed(0) };

pub fn text(text: &str) -> Arc<[u8]> {
    text.as_bytes().into()
}

pub fn reg(index: u8) -> Operand {
    Operand::Reg(Reg(index))
}

pub fn local(name: &str, start: u32, end: u32) -> LocalInfo {
    LocalInfo { name: text(name), start: Pc(start), end: Pc(end) }
}

pub fn chunk(main: Prototype) -> Chunk {
    Chunk { source: Some(text("@sample.lua")), main: Arc::new(main) }
}

pub fn empty() -> Prototype {
    Prototype { code: vec![RETURN], ..Prototype::default() }
}

/// `code` and a `Return`, in a function with two constants and one upvalue, template and child.
pub fn function(code: &[Instruction]) -> Prototype {
    Prototype {
        is_vararg: true,
        frame_size: FRAME_SIZE,
        code: [code, &[RETURN]].concat(),
        constants: vec![Constant::Str(text("key")), Constant::Int(1)],
        templates: vec![[KEY].into()],
        captures: vec![Capture::Local(Reg(0))],
        children: vec![Arc::new(empty())],
        debug: DebugInfo { upvalue_names: vec![text("_ENV")], ..DebugInfo::default() },
        ..Prototype::default()
    }
}

/// `depth` functions, each inside the one before.
pub fn nested(depth: usize) -> Prototype {
    (1..depth).fold(empty(), |inner, _| Prototype { children: vec![Arc::new(inner)], ..empty() })
}

/// Runs `test` on the smallest native stack that Ciranda supports.
pub fn on_small_stack(test: fn()) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(test).unwrap().join().unwrap();
}

/// A function with every instruction and every kind of constant. Its ranges reach the frame's end.
pub fn everything() -> Prototype {
    let mut main = function(&[
        Move { dst: Reg(7), src: Reg(0) },
        LoadConst { dst: Reg(1), value: ONE },
        LoadNil { first: Reg(2), count: 6 },
        GetUpvalue { dst: Reg(2), upvalue: ENV },
        SetUpvalue { upvalue: ENV, src: Reg(3) },
        GetUpvalueField { dst: Reg(2), upvalue: ENV, key: KEY },
        SetUpvalueField { upvalue: ENV, key: KEY, value: Operand::Const(Const(2)) },
        GetIndex { dst: Reg(2), table: Reg(0), key: reg(1) },
        SetIndex { table: Reg(0), key: Operand::Const(ONE), value: reg(2) },
        GetMethod { dst: Reg(6), object: Reg(0), key: KEY },
        NewTable { dst: Reg(2), items: 300, fields: 1, template: Some(0) },
        SetList { table: Reg(2), count: Fixed(5), offset: 295 },
        Arith { op: ArithOp::FloorDiv, dst: Reg(2), lhs: reg(0), rhs: Operand::Const(Const(4)) },
        Unary { op: UnaryOp::Length, dst: Reg(2), src: Reg(0) },
        Concat { first: Reg(6), count: 2 },
        Compare { op: CompareOp::Less, dst: Reg(2), lhs: reg(0), rhs: reg(1), expect: true },
        Jump { target: Pc(0) },
        JumpIf { value: Reg(0), expect: false, target: Pc(19) },
        JumpCompare {
            op: CompareOp::Equal,
            lhs: reg(0),
            rhs: reg(1),
            expect: true,
            target: Pc(19),
        },
        Call { function: Reg(2), args: Fixed(5), results: Fixed(6) },
        Vararg { first: Reg(8), count: Open },
        TailCall { function: Reg(7), args: Open },
        Return { first: Reg(7), count: Open },
        Closure { dst: Reg(2), child: 0 },
        Close { from: Reg(8) },
        ToBeClosed { variable: Reg(1) },
        ForPrepare { state: Reg(4), exit: Pc(28) },
        ForLoop { state: Reg(4), body: Pc(27) },
        ForInPrepare { state: Reg(1), call: Pc(29) },
        ForInCall { state: Reg(1), variables: 3 },
        ForInLoop { state: Reg(1), body: Pc(29) },
    ]);
    main.parameters = 1;
    main.constants.extend([
        Constant::Nil,
        Constant::Bool(true),
        Constant::Float(-2.0),
        Constant::Str(text("a\n\"b\"")),
    ]);
    main.debug.lines = (0..32).map(|pc| 1 + pc * 5 % 12).collect();
    main.debug.locals = vec![local("self", 0, 32), local("a", 2, 9), local("b", 9, 32)];
    main.children = vec![Arc::new(Prototype {
        constants: vec![Constant::Str(text("key"))],
        captures: vec![Capture::Local(Reg(7)), Capture::Upvalue(ENV)],
        line_defined: 3,
        last_line_defined: 5,
        ..empty()
    })];
    main
}
