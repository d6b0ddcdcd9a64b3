//! `print` and `warn`.

use ciranda_number::NumberText;
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Decision, Event, Result, Vm};

use crate::host;
use crate::io::{self, WriteBatch};
use crate::support::AFTER_CALL;
use crate::tostring::{self, Text};

/// `print(...)`. While a `__tostring` runs, the top slot holds the position of its argument.
pub(super) fn print(call: &mut Call) -> Result<Decision> {
    call.commit();
    let output = host::services(call).output.clone();
    let mut line = WriteBatch::new(call, &output);
    let mut printed = 0;
    if call.step() > 0 {
        let text = tostring::finish(call)?;
        printed = (call.pop().as_int().unwrap_or(0) as usize).min(call.top());
        line.separate(printed);
        line.add_string(call, text)?;
    }
    for position in printed + 1..=call.top() {
        let value = call.arg(position);
        if let Some(number) = value.as_number()
            && call.metamethod(value, Event::ToString).is_none()
        {
            line.separate(position);
            line.add(call, NumberText::new(number).as_bytes())?;
            continue;
        }
        match tostring::begin(call, value)? {
            Text::Ready(text) => {
                line.separate(position);
                line.add_string(call, text)?;
            }
            Text::Deferred(handler) => {
                // Only a slot keeps the handler alive while the line is written, unlocked.
                [(position as i64).into(), handler, value]
                    .into_iter()
                    .try_for_each(|value| call.push(value))?;
                line.finish(call).ok();
                return call.request_from(call.top() - 1, AFTER_CALL);
            }
        }
    }
    // Like the reference, `print` does not report a failure to write.
    line.finish_line(call).ok();
    call.ret([])
}

/// `warn(message, ...)`
pub(super) fn warn(call: &mut Call) -> Result<Decision> {
    let count = call.top().max(1);
    (1..=count).try_for_each(|n| call.arg_str(n).map(drop))?;
    for n in 1..=count {
        let piece = call.arg_str(n)?;
        call.charge(1 + piece.len() / BYTES_PER_FUEL);
        call.warn(piece.as_bytes(), n < count);
    }
    call.ret([])
}

/// Sends warnings to standard error while they are on. `@on` and `@off` switch them.
pub fn report_warnings(vm: &mut Vm, mut is_on: bool) {
    let mut is_midway = false;
    vm.set_warning_handler(Box::new(move |piece, continued| {
        let is_first = !std::mem::replace(&mut is_midway, continued);
        match piece {
            [b'@', control @ ..] if is_first && !continued => match control {
                b"on" => is_on = true,
                b"off" => is_on = false,
                _ => {}
            },
            _ if is_on => {
                let start: &[u8] = if is_first { b"Lua warning: " } else { b"" };
                let end: &[u8] = if continued { b"" } else { b"\n" };
                io::flush_output_if_idle();
                io::write_diagnostic(&[start, piece, end].concat());
            }
            _ => {}
        }
    }));
}
