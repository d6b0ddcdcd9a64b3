//! How the build script reads `RUSTFLAGS`, by which it chooses the dispatcher.

#[path = "../build/flags.rs"]
mod flags;

use flags::Flags;

#[track_caller]
fn check(flags: &str, opt_level: Option<&str>, is_instrumented: bool) {
    assert_eq!(Flags::parse(&flags.replace(' ', "\x1f")), Flags { opt_level, is_instrumented });
}

#[test]
fn the_last_level_counts_however_it_is_spelled() {
    for flags in [
        "-Copt-level=3",
        "-C opt-level=3",
        "-C opt_level=3",
        "--codegen opt-level=3",
        "--codegen=opt-level=3",
        "-O",
        "-Copt-level=0 -Ctarget-cpu=native -Copt-level=3",
    ] {
        check(flags, Some("3"), false);
    }
    check("-Copt-level=3 -C opt-level=s", Some("s"), false);
}

#[test]
fn only_instrumenting_options_count_as_instrumentation() {
    for flags in ["-Zsanitizer=address", "-C instrument-coverage", "-Cpasses=sancov-module"] {
        check(flags, None, true);
    }
    check("-L /opt/sanitizer/lib --remap-path-prefix=/src/opt-level=.", None, false);
    check("", None, false);
}
