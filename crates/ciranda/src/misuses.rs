//! The misuses of the API that must not compile, each a doctest.

macro_rules! doctest {
    ($name:ident, $attributes:expr, $body:literal) => {
        #[doc = concat!(
            "```", $attributes, "\n",
            "use ciranda::*; use std::{cell::Cell, rc::Rc, sync::Mutex};\n",
            "fn send(_: impl Send) {}\n",
            "fn misuse(lua: &mut Lua, local: &mut LocalLua, cx: &mut Cx, shared: Shared, data: UserData) {\n",
            $body, "\n}\n```"
        )]
        mod $name {}
    };
}

macro_rules! rejected {
    ($($name:ident, $code:literal, $body:literal;)*) => {
        $(doctest!($name, concat!("compile_fail,", $code), $body);)*
    };
}

// Stable rustdoc takes any error for the expected one. This shows that the calls themselves exist.
doctest! {
    their_sound_counterparts_compile, "",
    "send(lua.run(async {})); send(shared.clone()); drop(shared.lock());
    Lua::new().unwrap().share(FairLock::default());
    let (n, m) = (Rc::new(1), Cell::new(1));
    local.define(\"f\", move |_: &mut Cx| Ok(*n));
    local.class::<Rc<u8>>(\"C\").field(\"n\", move |_| m.get());
    lua.define(\"f\", |_: &mut Cx, text: &str, byte: &u8| Ok((text.len(), *byte)));
    lua.define_async(\"f\", |mut cx, ()| async move { cx.with(|cx| cx.table()) });
    let byte = *data.borrow::<u8>(cx).unwrap(); cx.unlocked(|| byte);
    *data.borrow_mut::<u8>(cx).unwrap() = *cx.lent::<u8>().unwrap(); cx.eval::<()>(\"\");
    lua.lend(&mut 1).table();
    struct Nothing;
    unsafe impl LockHooks for Nothing { fn lua_lock(&self) { loop {} } unsafe fn lua_unlock(&self) {} }"
}

rejected! {
    swapping_two_states, "E0277", "std::mem::swap(&mut **lua, &mut **local);";
    sending_a_local_state, "E0277", "send(local);";
    sending_a_cx, "E0277", "send(cx);";
    sending_a_loan, "E0277", "send(lua.lend(&mut 1));";
    sending_the_guard_of_a_universe, "E0277", "send(shared.lock());";
    sharing_a_local_state, "E0599", "LocalLua::new().unwrap().share(FairLock::default());";
    sending_the_driver_of_a_local_state, "E0277", "send(local.run(async {}));";

    a_closure_that_is_not_send, "E0277",
    "let n = Rc::new(1); lua.define(\"f\", move |_: &mut Cx| Ok(*n));";
    a_closure_that_is_not_sync, "E0277",
    "let n = Cell::new(1); cx.define(\"f\", move |_: &mut Cx| Ok(n.get()));";
    a_method_that_is_not_sync, "E0277",
    "let n = Cell::new(1); lua.class::<u8>(\"C\").field(\"n\", move |_| n.get());";
    a_class_that_is_not_send, "E0277", "cx.class::<Rc<u8>>(\"C\");";
    a_future_that_is_not_send, "",
    "lua.define_async(\"f\", |_, ()| async { let n = Rc::new(1); async {}.await; Ok(*n) });";

    keeping_a_borrowed_string, "E0277",
    "static KEPT: Mutex<&str> = Mutex::new(\"\");
    lua.define(\"f\", |_: &mut Cx, text: &'static str| Ok(*KEPT.lock().unwrap() = text));";
    keeping_a_borrowed_userdata, "E0277",
    "static KEPT: Mutex<&u8> = Mutex::new(&0);
    lua.define(\"f\", |_: &mut Cx, byte: &'static u8| Ok(*KEPT.lock().unwrap() = byte));";
    keeping_a_cx_across_an_await, "",
    "lua.define_async(\"f\", |mut cx, ()| async move { cx.with(|cx| Ok(cx))?; Ok(()) });";

    using_the_state_while_unlocked, "E0501", "cx.unlocked(|| cx.table());";
    holding_userdata_while_unlocked, "E0502",
    "let byte = data.borrow::<u8>(cx).unwrap(); cx.unlocked(|| *byte);";
    holding_userdata_while_lua_runs, "E0499",
    "let byte = data.borrow_mut::<u8>(cx).unwrap(); cx.eval::<()>(\"\"); *byte = 1;";
    holding_a_loan_while_lua_runs, "E0499",
    "let world = cx.lent::<u8>().unwrap(); cx.eval::<()>(\"\"); *world = 1;";
    using_a_value_while_it_is_lent, "E0506",
    "let mut world = 0; let mut lent = lua.lend(&mut world); world = 1; lent.table();";

    a_lock_without_unsafe, "E0200",
    "struct Nothing; impl LockHooks for Nothing { fn lua_lock(&self) {} unsafe fn lua_unlock(&self) {} }";
    unlocking_by_hand, "E0133", "FairLock::default().lua_unlock();";
}
