//! Reads the flags that a user passes to the compiler, which override the profile's settings.

/// What the flags in `CARGO_ENCODED_RUSTFLAGS` say about the generated code.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Flags<'a> {
    /// The last level of optimisation that they name.
    pub opt_level: Option<&'a str>,
    /// Whether they add checks or counters, which keep calls from becoming jumps.
    pub is_instrumented: bool,
}

impl<'a> Flags<'a> {
    pub fn parse(encoded: &'a str) -> Self {
        let mut flags = Self::default();
        for flag in encoded.split('\x1f') {
            // An option follows its `-C` or `-Z` either directly, or as the next flag.
            let prefixes = ["-C", "-Z", "--codegen="].into_iter();
            let option = prefixes.filter_map(|prefix| flag.strip_prefix(prefix)).next();
            let option = option.unwrap_or(flag);
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            match name.replace('_', "-").as_str() {
                "-O" => flags.opt_level = Some("3"),
                "opt-level" => flags.opt_level = Some(value),
                "sanitizer" | "instrument-coverage" => flags.is_instrumented = true,
                "passes" => flags.is_instrumented |= value.contains("sancov"),
                _ => {}
            }
        }
        flags
    }
}
