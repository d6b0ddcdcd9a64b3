use ciranda::debug::StackFrame;
use ciranda::{Coroutine, Cx, ErrorKind, Function, Value};

use crate::{run, state};

fn describe(cx: &mut Cx, frames: &[StackFrame]) -> Vec<String> {
    let describe = |frame: &StackFrame| {
        let locals: Vec<_> = frame.locals(cx).unwrap().into_iter().map(|it| it.name).collect();
        let name = frame.name(cx).unwrap().unwrap_or_default();
        format!("{name}:{} {}", frame.line(cx).unwrap().unwrap_or(0), locals.join(","))
    };
    frames.iter().map(describe).collect()
}

#[test]
fn a_stack_runs_through_the_resumers() {
    let mut lua = state();
    let look = |cx: &mut Cx| {
        let frames = cx.frames();
        Ok(describe(cx, &frames).join("|"))
    };
    lua.define("look", look).unwrap();
    run(
        &mut lua,
        "local function inner(a) local b = { 1, look() } seen = b[2] end
         local co = coroutine.create(function(c) inner() end)
         coroutine.resume(co)",
    );
    let seen: String = lua.get("seen").unwrap();
    assert_eq!(seen, "look:0 |inner:1 a|:2 c|coroutine.resume:0 |main chunk:3 inner,co");
}

#[test]
fn a_suspended_coroutine_can_be_changed_until_its_call_ends() {
    let mut lua = state();
    let source = "local up = 1
        local co = coroutine.create(function(x, ...) coroutine.yield() return up, x, ... end)
        coroutine.resume(co, 2, 3) return co";
    let coroutine: Coroutine = lua.eval(source).unwrap();
    let frame = coroutine.frames(&mut lua).unwrap().remove(1);
    assert_eq!(frame.varargs(&mut lua).unwrap(), [Value::Integer(3)]);
    assert_eq!(frame.caller(&mut lua).unwrap(), None);
    let upvalues = frame.function().upvalues(&mut lua).unwrap();
    let up = upvalues.iter().position(|upvalue| upvalue.name == "up").unwrap();
    frame.function().set_upvalue(&mut lua, up, 10).unwrap();
    frame.set_local(&mut lua, 0, 20).unwrap();
    frame.set_vararg(&mut lua, 0, 30).unwrap();
    for wrong in [frame.set_local(&mut lua, 1, 0), frame.set_vararg(&mut lua, 1, 0)] {
        assert_eq!(wrong.unwrap_err().kind(), ErrorKind::Misuse);
    }

    let results = coroutine.resume::<(i64, i64, i64)>(&mut lua, ()).unwrap();
    assert_eq!(results.into_values(), (10, 20, 30));
    assert_eq!(frame.locals(&mut lua).unwrap_err().message(), "this call has ended");
}

#[test]
fn a_native_function_keeps_its_upvalues_to_itself() {
    let mut lua = state();
    let wrapped: Function = lua.eval("coroutine.wrap(print)").unwrap();
    assert_eq!(wrapped.upvalues(&mut lua).unwrap(), []);
    assert!(wrapped.set_upvalue(&mut lua, 0, 1).is_err());
}
