//! Calls Rust from Lua, and Lua from Rust.

use ciranda::{Cx, Function, Lua};

pub(crate) fn main() -> ciranda::Result<()> {
    let mut lua = Lua::new()?;
    lua.define("shout", |_: &mut Cx, text: &str| Ok(text.to_uppercase()))?;
    let greet: Function = lua.eval("function(name) return 'Hello, ' .. shout(name) .. '!' end")?;
    println!("{}", greet.call::<String>(&mut lua, "world")?);
    Ok(())
}
