//! Binary chunks that pass the verifier, but that the compiler would never make.

use ciranda::{Cx, Function};
use ciranda_bytecode::Instruction::*;
use ciranda_bytecode::{
    Capture, Count, DebugInfo, LocalInfo, Pc, Prototype, Reg, UpvalueIndex, chunk,
};

use crate::support::lua;

/// The register in which [`caller`] passes its text.
const ARGUMENT: Reg = Reg(5);

/// `function(around, make_text, during) return around(make_text(), during, erase) end`, except that
/// the text's register is also a local variable, and an upvalue that `erase` sets to nil.
fn caller() -> Vec<u8> {
    let erase = Prototype {
        frame_size: 1,
        captures: vec![Capture::Local(ARGUMENT)],
        code: vec![
            LoadNil { first: Reg(0), count: 1 },
            SetUpvalue { upvalue: UpvalueIndex(0), src: Reg(0) },
            Return { first: Reg(0), count: Count::Fixed(0) },
        ],
        ..Prototype::default()
    };
    let code = vec![
        Move { dst: Reg(4), src: Reg(0) },
        Move { dst: ARGUMENT, src: Reg(1) },
        Call { function: ARGUMENT, args: Count::Fixed(0), results: Count::Fixed(1) },
        Move { dst: Reg(6), src: Reg(2) },
        Closure { dst: Reg(7), child: 0 },
        Call { function: Reg(4), args: Count::Fixed(3), results: Count::Fixed(1) },
        Return { first: Reg(4), count: Count::Fixed(1) },
    ];
    let local = LocalInfo { name: b"local"[..].into(), start: Pc(0), end: Pc(code.len() as u32) };
    let debug = DebugInfo {
        lines: vec![1; code.len()],
        locals: vec![local; usize::from(ARGUMENT.0) + 1],
        ..DebugInfo::default()
    };
    let children = vec![erase.into()];
    let main = Prototype { parameters: 3, frame_size: 8, code, children, debug, ..<_>::default() };
    chunk::write(Some(b"=crafted"), &main, false)
}

#[test]
fn a_caller_cannot_take_back_an_argument_that_is_borrowed() {
    let mut lua = lua();
    lua.define("around", |cx: &mut Cx, text: &str, during: Function, erase: Function| {
        // The length stands in for the text, which must not be read if it has been freed.
        let is_kept: bool = during.call(cx, (erase, text.len()))?;
        Ok(is_kept && text.bytes().all(|byte| byte == b'x'))
    })
    .unwrap();
    let caller = lua.load_binary("crafted", &caller()).unwrap();
    lua.set("caller", caller).unwrap();
    for attack in ["erase()", "debug.setlocal(3, 6, nil)"] {
        let script = format!(
            "return caller(around, function() return ('x'):rep(1e6) end, function(erase, length)
                {attack}
                collectgarbage()
                return collectgarbage('count') * 1024 > length
            end)"
        );
        assert!(lua.eval::<bool>(script).unwrap(), "{attack} freed the argument");
    }
}
