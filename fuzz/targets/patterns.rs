//! Lines that are a pattern, a subject, a replacement and a position, for each function that searches.

#![no_main]

use std::cell::RefCell;

use ciranda_fuzz::twins::Twins;

/// Nothing can stop the reference, which takes time exponential in the number of repetitions.
const MOST_BACKTRACKING: f64 = 1e7;

const SEARCHES: &str = r#"
    local pattern, subject, replacement, position = ...
    position = math.tointeger(tonumber(position or ""))
    try(string.find, subject, pattern, position)
    try(string.find, subject, pattern, position, true)
    try(string.match, subject, pattern, position)
    try(string.gsub, subject, pattern, replacement, position)
    try(string.gsub, subject, pattern, note)
    try(string.gsub, subject, pattern, { a = "A", b = false, c = {}, 1.5 })
    try(function() for a, b in string.gmatch(subject, pattern, position) do note(a, b) end end)
    return transcript()
"#;

thread_local! {
    static TWINS: RefCell<Twins> = Twins::new(SEARCHES).into();
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let lines: Vec<_> = input.split(|&byte| byte == b'\n').take(4).collect();
    let [pattern, subject, ..] = lines[..] else { return };
    let repetitions = pattern.iter().filter(|byte| b"*+-?".contains(byte)).count();
    let backtracking = (subject.len() as f64 + 1.0).powi(repetitions as i32 + 1);
    TWINS.with_borrow_mut(|twins| {
        if backtracking <= MOST_BACKTRACKING {
            twins.compare(&lines)
        } else {
            drop(twins.ours(&lines))
        }
    });
});
