//! Chooses the dispatcher. Stable Rust does not promise tail calls, so handlers call each other
//! only in the builds where the optimiser is known to turn those calls into jumps.

#[path = "build/flags.rs"]
mod flags;

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(tail_dispatch)");
    let setting = |name: &str| env::var(name).unwrap_or_default();
    let is_set = |name: &str| env::var_os(name).is_some();

    let (profile_level, flags) = (setting("OPT_LEVEL"), setting("CARGO_ENCODED_RUSTFLAGS"));
    let flags = flags::Flags::parse(&flags);
    let optimised = matches!(flags.opt_level.unwrap_or(&profile_level), "2" | "3");
    let known_target = matches!(setting("CARGO_CFG_TARGET_ARCH").as_str(), "x86_64" | "aarch64")
        && is_set("CARGO_CFG_UNIX");
    let instrumented = flags.is_instrumented || is_set("CARGO_CFG_DEBUG_ASSERTIONS");

    if optimised
        && known_target
        && (!instrumented || is_set("CARGO_FEATURE_TAIL_DISPATCH"))
        && !is_set("CARGO_CFG_MIRI")
        && !is_set("CARGO_FEATURE_LOOP_DISPATCH")
    {
        println!("cargo::rustc-cfg=tail_dispatch");
    }
}
