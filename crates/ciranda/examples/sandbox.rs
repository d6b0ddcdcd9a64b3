//! Runs scripts that nobody has vetted, all in one state, and always gets control back.

use std::time::Duration;

use ciranda::{CallOptions, Libs, Lua, Result};

const SCRIPTS: &[(&str, &str)] = &[
    ("honest", "print(require('rules').bonus * 6, os.date('%Y-%m-%d'))"),
    ("files", "io.open('secrets.txt')"),
    ("vandal", "string.upper = nil; print = nil; require('rules').bonus = 0"),
    ("victim", "print(string.upper('intact'), require('rules').bonus)"),
    ("endless", "while true do pcall(function() while true do end end) end"),
    ("pattern", "(('a'):rep(50)):find(('a*'):rep(50) .. 'b')"),
    ("hoarder", "local kept = {} while true do kept[#kept + 1] = ('x'):rep(1e5) end"),
    ("honest again", "print(#('x'):rep(1e6))"),
];

pub(crate) fn main() -> Result<()> {
    let mut lua = Lua::builder()
        .libs(Libs::Safe)
        .memory_limit(8 << 20)
        .seed(7)
        .clock(|| Duration::from_secs(1_000_000_000))
        .output(|text| print!("{}", String::from_utf8_lossy(text)))
        .module_source(|name| (name == "rules").then(|| "return { bonus = 7 }".into()))
        .build()?;

    // Fuel stops a script at the same place in every run. The deadline is a backstop.
    let limits = CallOptions::new().fuel(1_000_000).timeout(Duration::from_secs(60));
    for (name, source) in SCRIPTS {
        println!("-- {name}");
        let environment = lua.isolated_environment()?;
        let script = lua.load_in(&environment, name, source)?;
        if let Err(error) = lua.with_options(&limits, |cx| script.call::<()>(cx, ())) {
            println!("{:?}: {error}", error.kind());
        }
    }
    Ok(())
}
