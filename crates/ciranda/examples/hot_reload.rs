//! Reloads a plugin 10,000 times. Each version leaves a cycle through the host, which is collected.

use std::collections::HashMap;

use ciranda::{Cx, Function, Lua, Result, UserData, methods};

const RELOADS: usize = 10_000;

/// The handler refers to the plugin object, and that holds the handler.
const PLUGIN: &str = r#"
    local plugin, state = ...
    local cache = ("x"):rep(2000)
    plugin:on("greet", function(name)
        state.greeted = (state.greeted or 0) + 1
        return ("version %d greets %s (%d so far)"):format(plugin.version, name, state.greeted), #cache
    end)
"#;

/// One loaded version of the plugin.
#[derive(UserData)]
struct Plugin {
    #[lua(get)]
    version: usize,
    handlers: HashMap<String, Function>,
}

#[methods]
impl Plugin {
    /// Has `handler` called for each such event.
    fn on(&mut self, event: String, handler: Function) {
        self.handlers.insert(event, handler);
    }
}

/// Runs `source` as a new version. If that fails, the caller still has the old one.
fn load(cx: &mut Cx, version: usize, source: &str) -> Result<UserData> {
    let plugin = cx.userdata(Plugin { version, handlers: HashMap::new() })?;
    // What must outlive a reload is kept where only the host can hand it out.
    let state = cx.registry()?;
    cx.load("plugin.lua", source)?.call::<()>(cx, (&plugin, state))?;
    Ok(plugin)
}

fn greet(cx: &mut Cx, plugin: &UserData) -> Result<String> {
    let handler = plugin.borrow::<Plugin>(cx)?.handlers["greet"].clone();
    handler.call(cx, "Ana")
}

pub(crate) fn main() -> Result<()> {
    let mut lua = Lua::new()?;
    lua.register::<Plugin>()?;
    let mut plugin = load(&mut lua, 0, PLUGIN)?;
    println!("{}", greet(&mut lua, &plugin)?);

    if let Err(error) = load(&mut lua, 1, "plugin:on(") {
        println!("a broken version is refused: {error}");
    }

    let mut peaks = [0; 2];
    for version in 1..=RELOADS {
        plugin = load(&mut lua, version, PLUGIN)?;
        greet(&mut lua, &plugin)?;
        let half = &mut peaks[usize::from(version > RELOADS / 2)];
        *half = lua.memory_used().max(*half);
    }
    println!("{}", greet(&mut lua, &plugin)?);
    println!("the heap stayed flat: {}", peaks[1] < peaks[0] + peaks[0] / 2);
    eprintln!(
        "(its peak was {} KB in the first half, and {} KB in the second)",
        peaks[0] >> 10,
        peaks[1] >> 10
    );
    Ok(())
}
