//! `debug.sethook` and `debug.gethook`.

use ciranda_vm::{Call, Decision, Hook, Result, Value};

use super::subject_thread;
use crate::support::{registry_table, set_text_field};

/// In the registry, where tools look for it: a weak table from threads to their hooks.
const HOOKS_KEY: &str = "_HOOKKEY";

/// `debug.sethook([thread,] hook, mask [, count])`
pub(super) fn sethook(call: &mut Call) -> Result<Decision> {
    let (thread, first) = subject_thread(call);
    let function = call.arg(first);
    let mut hook = None;
    if !function.is_nil() {
        let mask = call.arg_str(first + 1)?;
        call.arg_function(first)?;
        let count = call.opt_int(first + 2, 0)?.clamp(0, i32::MAX.into()) as u32;
        let [calls, returns, lines] = b"crl".map(|event| mask.as_bytes().contains(&event));
        hook = (calls || returns || lines || count > 0).then_some(Hook {
            function,
            c_function: None,
            calls,
            returns,
            lines,
            count,
        });
    }
    let hooks = registry_table(call, HOOKS_KEY)?;
    if hooks.metatable().is_none() {
        set_text_field(call, hooks, "__mode", b"k")?;
        call.set_metatable(hooks.into(), Some(hooks));
    }
    call.raw_set(hooks, thread.into(), function)?;
    call.set_hook(thread, hook);
    call.ret([])
}

/// `debug.gethook([thread])`
pub(super) fn gethook(call: &mut Call) -> Result<Decision> {
    let Some(hook) = call.hook(subject_thread(call).0) else { return call.ret1(Value::NIL) };
    let events = [(hook.calls, b'c'), (hook.returns, b'r'), (hook.lines, b'l')];
    let mask: Vec<u8> =
        events.into_iter().filter_map(|(is_on, event)| is_on.then_some(event)).collect();
    let mask = call.string(&mask)?;
    let function = match hook.c_function {
        Some(_) => call.string(b"external hook")?.into(),
        None => hook.function,
    };
    call.ret([function, mask.into(), i64::from(hook.count).into()])
}
