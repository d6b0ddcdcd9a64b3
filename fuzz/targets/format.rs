//! Lines that are a format and its values, for `string.format`, `pack` and `unpack`, and for the
//! other functions that parse text: `tonumber` and `utf8`.

#![no_main]

use std::cell::RefCell;

use ciranda_fuzz::twins::Twins;

const CONVERSIONS: &str = r#"
    local format, data = ...
    local values = { select(2, ...) }
    for i, text in ipairs(values) do values[i] = note(tonumber(text)) or text end
    -- Addresses differ.
    if not format:find("%%[^%a%%]*p") then try(string.format, format, table.unpack(values)) end
    local is_packed, packed = try(string.pack, format, table.unpack(values))
    try(string.packsize, format)
    try(string.unpack, format, is_packed and packed or data)
    try(string.unpack, format, data, values[2])
    try(tonumber, format, values[1])
    try(utf8.len, format, table.unpack(values))
    try(utf8.codepoint, format, table.unpack(values))
    try(utf8.offset, format, table.unpack(values))
    return transcript()
"#;

thread_local! {
    static TWINS: RefCell<Twins> = Twins::new(CONVERSIONS).into();
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let lines: Vec<_> = input.split(|&byte| byte == b'\n').take(16).collect();
    TWINS.with_borrow_mut(|twins| twins.compare(&lines));
});
