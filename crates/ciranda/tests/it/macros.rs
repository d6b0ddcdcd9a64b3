//! The derives, and `#[methods]`.

use std::num::ParseIntError;
use std::rc::Rc;

use ciranda::{
    AsyncCx, Cx, ErrorKind, FromLua, Function, IntoLua, LocalLua, Result, UserData, methods,
};

use crate::support::{drive, failure, lua, run, yield_now};

#[derive(Clone, Debug, PartialEq, FromLua, IntoLua)]
struct Level<T> {
    r#type: String,
    #[lua(name = "maxPlayers")]
    max_players: Option<T>,
    #[lua(default)]
    shapes: Vec<Shape>,
    #[lua(skip)]
    cache: u8,
}

#[derive(Clone, Debug, PartialEq, FromLua, IntoLua)]
enum Shape {
    #[lua(name = "none")]
    Empty,
    Circle(Metres),
    Line(i8, i8),
    Group {
        members: Vec<Shape>,
    },
}

#[derive(Clone, Debug, PartialEq, FromLua, IntoLua)]
struct Metres(f64);

#[test]
fn derived_conversions_go_there_and_back() -> Result<()> {
    let mut lua = lua();
    let members = vec![Shape::Empty, Shape::Circle(Metres(0.5)), Shape::Line(1, 2)];
    let shapes = vec![Shape::Group { members }];
    let level = Level { r#type: "cave".into(), max_players: Some(4), shapes, cache: 0 };
    lua.set("level", Level { cache: 9, ..level.clone() })?;
    run(
        &mut lua,
        "local s = level.shapes[1].Group.members
        assert(level.type == 'cave' and level.maxPlayers == 4 and level.cache == nil)
        assert(s[1] == 'none' and s[2].Circle == 0.5 and s[3].Line[2] == 2)",
    );
    assert_eq!(lua.get::<Level<u8>>("level")?, level);
    assert_eq!(lua.eval::<Level<u8>>("{ type = 'bare' }")?.shapes, []);
    Ok(())
}

#[test]
fn a_derived_conversion_says_what_is_wrong_and_survives_a_cycle() {
    let mut lua = lua();
    assert_eq!(
        failure::<Level<u8>>(&mut lua, "{ type = 'x', shapes = { 'Blob' } }").message(),
        "bad result #1 (field 'shapes': [1]: one of 'none', 'Circle', 'Line', 'Group' expected, got 'Blob')"
    );
    let cycle = "local s = { Group = {} }; s.Group.members = { s }; return s";
    assert!(failure::<Shape>(&mut lua, cycle).message().contains("nested more than 64 deep"));
}

/// Money that someone owns.
#[derive(UserData)]
#[lua(name = "Wallet")]
struct Purse {
    /// In cents.
    #[lua(get, set)]
    balance: i64,
    owner: String,
}

#[methods]
impl Purse {
    /// The most that one holds.
    const LIMIT: i64 = 1000;

    /// Opens an empty one.
    fn new(owner: &str) -> Self {
        Self { balance: 0, owner: owner.into() }
    }

    async fn load(owner: String, balance: i64) -> Self {
        yield_now().await;
        Self { balance, owner }
    }

    /// Adds the amount that `text` names.
    fn deposit(&mut self, text: &str) -> Result<i64, ParseIntError> {
        self.balance += text.parse::<i64>()?;
        Ok(self.balance)
    }

    fn audit(&self, cx: &mut Cx, report: Function, shape: Option<Shape>) -> Result<()> {
        report.call(cx, (self.balance, shape))
    }

    async fn earn(mut cx: AsyncCx, this: UserData, amount: i64) -> Result<()> {
        yield_now().await;
        cx.with(|cx| Ok(this.borrow_mut::<Self>(cx)?.balance += amount))
    }

    #[lua(name = "close")]
    fn into_balance(self) -> i64 {
        self.balance
    }

    #[lua(get)]
    fn owner(&self) -> &str {
        &self.owner
    }

    #[lua(set)]
    fn set_owner(&mut self, owner: String) {
        self.owner = owner.to_uppercase();
    }

    fn __add(&self, other: &Self) -> Self {
        Self { balance: self.balance + other.balance, owner: self.joint_owner(other) }
    }

    #[lua(skip)]
    fn joint_owner(&self, other: &Self) -> String {
        format!("{} and {}", self.owner, other.owner)
    }

    #[cfg(false)]
    fn absent(&self) {}
}

#[test]
fn an_impl_block_becomes_a_class() -> Result<()> {
    let mut lua = lua();
    lua.register::<Purse>()?;
    let script = "local a, b = Wallet.new 'ana', Wallet.load('bo', Wallet.LIMIT)
        a.balance, a.owner = 1, 'ana'
        assert(a:deposit '2' == 3 and a.joint_owner == nil)
        a:earn(4)
        a:audit(function(balance) assert(balance == 7) end)
        both = a + b
        return both.owner, both:close()";
    assert_eq!(drive::<(String, i64)>(&mut lua, script)?, ("ANA and bo".into(), 1007));
    assert!(failure::<()>(&mut lua, "both:close()").message().ends_with("Wallet has been taken"));
    let error = failure::<()>(&mut lua, "Wallet.new('x'):deposit 'lots'");
    assert!(error.kind() == ErrorKind::Host && error.downcast_ref::<ParseIntError>().is_some());
    Ok(())
}

#[test]
fn doc_comments_and_parameters_are_in_the_definitions() -> Result<()> {
    let mut lua = ciranda::Lua::new()?;
    lua.register::<Purse>()?;
    insta::assert_snapshot!(lua.definitions());
    Ok(())
}

#[test]
fn a_local_class_may_hold_and_await_what_is_not_send() -> Result<()> {
    #[derive(UserData)]
    struct Shared(Rc<u8>);

    #[methods(local)]
    impl Shared {
        async fn new(n: u8) -> Self {
            let n = Rc::new(n);
            yield_now().await;
            Self(n)
        }

        fn __len(&self) -> u8 {
            *self.0
        }
    }
    let mut lua = LocalLua::new()?;
    lua.register::<Shared>()?;
    assert_eq!(drive::<u8>(&mut lua, "return #Shared.new(3)")?, 3);
    Ok(())
}
