//! `lua_pushfstring` and its formats.

use std::ffi::c_int;
use std::ptr;

use ciranda_number::{Number, NumberText};
use ciranda_vm::{Error, Result};

use crate::slots::Slots;
use crate::state::State;
use crate::system::variadic::{Arguments, forward_variadic};
use crate::types::Text;

/// `format` with `arguments` in the places of its conversions.
///
/// # Safety
/// There must be an argument of the right type for each.
pub(crate) unsafe fn expand(format: &[u8], arguments: *mut Arguments) -> Result<Vec<u8>> {
    let (mut text, mut rest) = (Vec::with_capacity(format.len() + 32), format);
    while let Some(mark) = memchr::memchr(b'%', rest) {
        text.extend(&rest[..mark]);
        let number = |number| NumberText::new(number);
        // SAFETY: passed on from the caller.
        unsafe {
            let arguments = &mut *arguments;
            match rest.get(mark + 1).copied().unwrap_or(0) {
                b'%' => text.push(b'%'),
                b'c' => text.push(arguments.integer() as u8),
                b'd' => {
                    text.extend(
                        number(Number::Int((arguments.integer() as c_int).into())).as_bytes(),
                    );
                }
                b'I' => text.extend(number(Number::Int(arguments.integer() as i64)).as_bytes()),
                b'f' => text.extend(number(Number::Float(arguments.float())).as_bytes()),
                b'U' => ciranda_lexer::push_utf8(&mut text, arguments.integer() as u32),
                b'p' => match arguments.integer() {
                    0 => text.extend(b"(nil)"),
                    address => text.extend(format!("{address:#x}").bytes()),
                },
                b's' => {
                    let string =
                        Text::new(ptr::with_exposed_provenance(arguments.integer() as usize));
                    text.extend(string.get().unwrap_or(b"(null)"));
                }
                other => {
                    let start = b"invalid option '%";
                    return Err(Error::runtime(
                        [start, &[other][..], b"' to 'lua_pushfstring'"].concat(),
                    ));
                }
            }
        }
        rest = &rest[mark + 2..];
    }
    text.extend(rest);
    Ok(text)
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushvfstring(
    state: State,
    format: Text,
    arguments: *mut Arguments,
) -> Text {
    // SAFETY: the caller gives the arguments that its format names.
    state.enter(|vm| vm.put_text(&unsafe { expand(format.bytes(), arguments) }?).map(Text::from))
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
pub(crate) extern "C" fn lua_pushfstring() {
    forward_variadic!(lua_pushvfstring)
}
