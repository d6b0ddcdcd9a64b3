use ciranda::{Cx, Lua};

struct Point;

fn main() {
    let mut lua = Lua::new().unwrap();
    let _ = lua.define("no_cx", |n: i64| Ok(n));
    let _ = lua.define("no_result", |_: &mut Cx, n: i64| n);
    let _ = lua.set("point", Point);
    let _ = lua.get::<Point>("point");
}
