//! Table keys in messages.

use ciranda_number::NumberText;
use ciranda_vm::Value;

/// A key as it would follow a table in Lua code: `.name`, `[3]` or `["two words"]`.
pub fn key_text(key: Value) -> String {
    const MAX_SHOWN: usize = 60;
    match (key.as_str(), key.as_number()) {
        (Some(text), _) => {
            let text = String::from_utf8_lossy(&text.as_bytes()[..text.len().min(MAX_SHOWN)]);
            if is_name(&text) { format!(".{text}") } else { format!("[{text:?}]") }
        }
        (_, Some(number)) => format!("[{}]", NumberText::new(number).as_str()),
        _ => format!("[{}]", key.type_name()),
    }
}

/// Whether `text` can be written as a Lua identifier.
pub fn is_name(text: &str) -> bool {
    const KEYWORDS: &str = "and break do else elseif end false for function goto if in local nil \
                            not or repeat return then true until while";
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !KEYWORDS.split(' ').any(|keyword| keyword == text)
}
