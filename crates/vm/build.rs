//! Chooses the dispatcher. Stable Rust does not promise tail calls, so handlers call each other
//! only in the builds where the optimiser is known to turn those calls into jumps.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(tail_dispatch)");
    let setting = |name: &str| env::var(name).unwrap_or_default();
    let is_set = |name: &str| env::var_os(name).is_some();

    let optimised = matches!(setting("OPT_LEVEL").as_str(), "2" | "3");
    let known_target = matches!(setting("CARGO_CFG_TARGET_ARCH").as_str(), "x86_64" | "aarch64")
        && is_set("CARGO_CFG_UNIX");
    let flags = setting("CARGO_ENCODED_RUSTFLAGS");
    let instrumented = is_set("CARGO_CFG_DEBUG_ASSERTIONS")
        || is_set("CARGO_CFG_MIRI")
        || ["sanitizer", "sancov", "instrument-coverage", "opt-level"]
            .iter()
            .any(|flag| flags.contains(flag));

    if optimised && known_target && !instrumented && !is_set("CARGO_FEATURE_LOOP_DISPATCH") {
        println!("cargo::rustc-cfg=tail_dispatch");
    }
}
