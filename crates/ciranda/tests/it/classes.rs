//! Userdata: members, borrowing, tracing and external memory.

use std::sync::Arc;

use ciranda::{Cx, ErrorKind, Function, Instance, Lua, UserData, Value};

use crate::support::{drive, failure, log, lua, run, yield_now};

#[derive(Clone, Debug, PartialEq)]
struct Account {
    balance: i64,
}

fn bank() -> Lua {
    let mut lua = lua();
    lua.class::<Account>("Account")
        .constructor("open", |_: &mut Cx, balance: i64| Ok(Instance(Account { balance })))
        .field_mut(
            "balance",
            |account| account.balance,
            |account, balance| account.balance = balance,
        )
        .field("overdrawn", |account| account.balance < 0)
        .method("absorb", |_: &mut Cx, this: &mut Account, other: &Account| {
            Ok(this.balance += other.balance)
        })
        .method("during", |cx: &mut Cx, _: &Account, f: Function| f.call::<()>(cx, ()))
        .async_method("earn", |mut cx, this, amount: i64| async move {
            yield_now().await;
            cx.with(|cx| Ok(this.borrow_mut::<Account>(cx)?.balance += amount))
        })
        .meta("__eq", |_: &mut Cx, a: &Account, b: &Account| Ok(a == b))
        .meta("__index", |_: &mut Cx, _: &Account, key: Value| {
            Ok(matches!(key, Value::Integer(_)).then_some("numbered"))
        })
        .meta("__close", |cx: &mut Cx, _: &Account| cx.eval::<()>("note 'closed'"))
        .finish()
        .unwrap();
    lua
}

#[test]
fn a_class_has_methods_fields_and_metamethods() {
    let mut lua = bank();
    let script = r#"
        local a <close> = Account.open(1)
        a:absorb(Account.open(2))
        a.balance = a.balance * 10
        a:earn(12)
        assert(a == Account.open(42) and not a.overdrawn and a[1] == "numbered" and a.missing == nil)
        assert(getmetatable(a) == "Account" and tostring(a):find("^Account: "))
        return a
    "#;
    assert_eq!(drive::<Instance<Account>>(&mut lua, script).unwrap().0, Account { balance: 42 });
    assert_eq!(log(&mut lua), ["closed"]);
}

#[test]
fn misuse_by_a_script_names_its_cause() {
    let mut lua = bank();
    run(&mut lua, "a = Account.open(1)");
    for (script, message) in [
        ("a.overdrawn = true", "cannot assign to Account.overdrawn"),
        ("a.balance = {}", "bad value for field 'balance' of Account: number expected, got table"),
        ("a:absorb(io.stdout)", "bad argument #1 to 'absorb' (Account expected, got FILE*)"),
        ("a.absorb(1, a)", "bad argument #1 to 'absorb' (Account expected, got number)"),
        ("a.earn(io.stdout, 1)", "bad argument #1 to 'earn' (Account expected, got FILE*)"),
        ("a:absorb(a)", "bad argument #1 to 'absorb' (Account is already borrowed)"),
    ] {
        assert_eq!(
            drive::<()>(&mut lua, script).unwrap_err().message(),
            format!("test.lua:1: {message}")
        );
    }
}

#[test]
fn a_borrow_lasts_while_nested_code_runs() {
    let mut lua = bank();
    run(&mut lua, "a = Account.open(1); a:during(function() assert(a.balance == 1) end)");
    let error = failure::<()>(&mut lua, "a:during(function() a:absorb(Account.open(1)) end)");
    assert!(error.message().contains("Account is already borrowed"), "{error}");
    let account: UserData = lua.get("a").unwrap();
    account.borrow_mut::<Account>(&mut lua).unwrap().balance = 5;
    assert_eq!(account.borrow::<Account>(&lua).unwrap().balance, 5);
    assert_eq!(account.borrow::<String>(&lua).unwrap_err().kind(), ErrorKind::Conversion);
}

#[test]
fn a_type_needs_exactly_one_class() {
    let mut lua = bank();
    assert_eq!(lua.userdata(1_u8).unwrap_err().message(), "u8 has no class");
    assert_eq!(lua.class::<Account>("Other").finish().unwrap_err().kind(), ErrorKind::Misuse);
    assert_eq!(
        lua.class::<u8>("Byte").meta("add", |_: &mut Cx| Ok(())).finish().unwrap_err().kind(),
        ErrorKind::Misuse
    );
}

#[test]
fn a_cycle_through_userdata_is_collected() {
    let (mut lua, alive) = (lua(), Arc::new(()));
    lua.class::<Arc<()>>("Button")
        .slots(1)
        .method("on_click", |cx: &mut Cx, this: UserData, handler: Function| {
            this.set_slot(cx, 0, handler)
        })
        .method("click", |cx: &mut Cx, this: UserData| {
            this.slot::<Function>(cx, 0)?.call::<UserData>(cx, ())
        })
        .finish()
        .unwrap();
    lua.set("button", Instance(alive.clone())).unwrap();
    run(
        &mut lua,
        "local b = button; b:on_click(function() return b end); collectgarbage(); assert(b:click() == b)",
    );
    assert_eq!(
        lua.get::<UserData>("button").unwrap().set_slot(&mut lua, 1, 0).unwrap_err().kind(),
        ErrorKind::Misuse
    );
    assert_eq!(Arc::strong_count(&alive), 2);
    run(&mut lua, "button = nil; collectgarbage()");
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[test]
fn external_bytes_count_toward_the_limit() {
    struct Image(usize);
    let mut lua = Lua::builder().memory_limit(8 << 20).build().unwrap();
    lua.class::<Image>("Image")
        .external_bytes(|image| image.0)
        .constructor("new", |_: &mut Cx, bytes: usize| Ok(Instance(Image(bytes))))
        .method("resize", |cx: &mut Cx, this: UserData, bytes: usize| {
            this.set_external_bytes(cx, bytes)
        })
        .finish()
        .unwrap();
    run(&mut lua, "for i = 1, 100 do Image.new(3 << 20) end");
    assert_eq!(failure::<()>(&mut lua, "Image.new(1):resize(9 << 20)").kind(), ErrorKind::Memory);
    assert_eq!(
        failure::<()>(&mut lua, "kept = {} for i = 1, 9 do kept[i] = Image.new(1100000) end")
            .kind(),
        ErrorKind::Memory
    );
    assert_eq!(lua.eval::<i64>("#kept").unwrap(), 7);
}

#[test]
fn userdata_keeps_its_alignment() {
    #[repr(align(128))]
    struct Wide(#[expect(dead_code)] u8);
    let mut lua = lua();
    lua.class::<Wide>("Wide").slots(1).finish().unwrap();
    for _ in 0..8 {
        let wide = lua.userdata(Wide(0)).unwrap();
        assert!(std::ptr::from_ref(wide.borrow::<Wide>(&lua).unwrap()).is_aligned());
    }
}

#[test]
fn a_constructor_does_not_silently_replace_a_global_table() -> ciranda::Result<()> {
    struct Text;
    fn register(cx: &mut Cx) -> ciranda::Result<()> {
        cx.class::<Text>("Text").constructor("new", |cx: &mut Cx| cx.userdata(Text)).finish()
    }
    let mut lua = lua();
    for (global, place) in [("5", "Text"), ("{ new = 5 }", "Text.new")] {
        run(&mut lua, &format!("Text = {global}"));
        let error = register(&mut lua).unwrap_err();
        assert_eq!(error.message(), format!("class Text would replace the global {place}"));
        assert_eq!(lua.eval::<i64>(place)?, 5);
    }
    run(&mut lua, "Text = { limit = 80 }");
    register(&mut lua)?;
    assert_eq!(lua.eval::<(i64, String)>("Text.limit, type(Text.new())")?, (80, "userdata".into()));
    Ok(())
}

#[test]
fn the_host_uses_an_object_as_a_script_would_and_can_take_it() -> ciranda::Result<()> {
    let mut lua = bank();
    let account: UserData = lua.eval("a = Account.open(1); return a")?;
    assert!(account.is::<Account>(&lua) && !account.is::<i64>(&lua));
    account.set(&mut lua, "balance", 40)?;
    account.call_method::<()>(&mut lua, "absorb", Instance(Account { balance: 2 }))?;
    assert_eq!(account.get::<i64>(&mut lua, "balance")?, 42);
    let error = account.call_method::<()>(&mut lua, "absent", ()).unwrap_err();
    assert_eq!(error.message(), "method 'absent': function expected, got nil");

    lua.define("take", |cx: &mut Cx, object: UserData| Ok(object.take::<Account>(cx)?.balance))?;
    let error = failure::<()>(&mut lua, "a:during(function() take(a) end)");
    assert_eq!(error.message(), "eval:1: Account is already borrowed");
    assert_eq!(account.take::<Account>(&mut lua)?, Account { balance: 42 });
    for source in ["take(a)", "a.balance", "a:absorb(a)"] {
        assert!(failure::<()>(&mut lua, source).message().contains("Account has been taken"));
    }
    Ok(())
}

#[test]
fn members_can_fail_await_or_be_constant() -> ciranda::Result<()> {
    struct Dial(u8);
    let mut lua = lua();
    lua.class::<Dial>("Dial")
        .constant("MAX", 11)
        .async_constructor("connect", |_, level: u8| async move {
            yield_now().await;
            Ok(Instance(Dial(level)))
        })
        .getter("label", |cx: &mut Cx, dial: &Dial| {
            Ok(format!("{}{}", dial.0, cx.get::<String>("unit")?))
        })
        .setter("level", |_, dial, level: u8| match level {
            ..=11 => Ok(dial.0 = level),
            _ => Err(ciranda::Error::runtime("too loud")),
        })
        .async_meta("__index", |_, (_, key): (UserData, String)| async move {
            yield_now().await;
            Ok(key.len())
        })
        .finish()?;
    let script = "local dial = Dial.connect(1)
        assert(not pcall(function() return dial.label end))
        unit, dial.level = ' dB', Dial.MAX
        assert(dial.label == '11 dB' and dial.MAX == 11 and dial.other == 5)
        dial.level = 12";
    assert_eq!(drive::<()>(&mut lua, script).unwrap_err().message(), "test.lua:5: too loud");
    assert!(lua.definitions().contains("---@field MAX integer"));
    Ok(())
}

#[test]
fn a_member_never_hides_another() {
    let mut lua = lua();
    let class = lua.class::<u8>("Byte").field("x", |_| 1).method("x", |_: &mut Cx| Ok(2));
    assert_eq!(class.finish().unwrap_err().message(), "class Byte has two members 'x'");
}

#[test]
fn a_field_in_a_hot_loop_keeps_every_rule() -> ciranda::Result<()> {
    struct Meter(u64);
    let mut lua = lua();
    lua.class::<Meter>("Meter")
        .field("reading", |meter| if meter.0 == 13 { panic!("unlucky") } else { meter.0 })
        .method("during", |cx: &mut Cx, _: &mut Meter, f: Function| f.call::<()>(cx, ()))
        .finish()?;
    run(
        &mut lua,
        "function sum(m) local n = 0 for _ = 1, 50 do n = n + m.reading end return n end",
    );
    let sum: Function = lua.get("sum")?;
    let before = lua.fuel_used();
    assert_eq!(sum.call::<u64>(&mut lua, Instance(Meter(2)))?, 100);
    assert!(lua.fuel_used() - before >= 100, "each turn and each field costs fuel");
    assert_eq!(lua.eval::<u64>("sum { reading = 3 }")?, 150);

    let error = sum.call::<u64>(&mut lua, Instance(Meter(u64::MAX))).unwrap_err();
    assert!(error.message().ends_with("is out of range for a Lua integer"), "{error}");
    lua.set("meter", Instance(Meter(1)))?;
    let error = failure::<()>(&mut lua, "meter:during(function() sum(meter) end)");
    assert!(error.message().contains("Meter is already borrowed"), "{error}");
    let unlucky = || sum.call::<u64>(&mut lua, Instance(Meter(13)));
    assert_eq!(crate::support::panic_message(unlucky), "unlucky");
    Ok(())
}
