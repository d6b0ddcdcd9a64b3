//! The local time zone, with the forms of `TZ` that the C library takes and jiff does not.

use ciranda_vm::Vm;
use jiff::tz::{Offset, TimeZone};

use crate::host;

/// When summer time starts and ends for a rule that gives no dates, as in glibc.
const DEFAULT_DATES: [&str; 2] = ["M3.2.0", "M11.1.0"];

/// The zone of the host's clock, or else the system's.
pub(super) fn local(vm: &mut Vm) -> TimeZone {
    let services = host::services(vm);
    if let Some(seconds) = services.clock.utc_offset() {
        return TimeZone::fixed(Offset::from_seconds(seconds).unwrap_or(Offset::UTC));
    }
    // jiff remembers a zone that it has found, but searches the disk again after each failure.
    services.fallback_zone.clone().or_else(system_zone).unwrap_or_else(|| {
        let zone = std::env::var("TZ").ok().and_then(|text| from_incomplete_rule(&text));
        services.fallback_zone.insert(zone.unwrap_or(TimeZone::UTC)).clone()
    })
}

/// Unoptimised, jiff takes more than 256 KiB of native stack to read a zone's file. A debug build
/// that is short of that has another thread do it.
fn system_zone() -> Option<TimeZone> {
    const ROOM: usize = 512 << 10;
    let find = || TimeZone::try_system().ok();
    if cfg!(debug_assertions) && ciranda_vm::native_stack_left().is_some_and(|left| left < ROOM) {
        let finder = std::thread::Builder::new().stack_size(2 * ROOM).spawn(find);
        return finder.map_or_else(|_| find(), |finder| finder.join().ok()?);
    }
    find()
}

/// The zone of a POSIX rule that lacks one or both dates. With no offset either, it is UTC under
/// the name that the text starts with.
fn from_incomplete_rule(text: &str) -> Option<TimeZone> {
    let rule = text.strip_prefix(':').unwrap_or(text);
    let name = rule.split(|letter: char| !letter.is_ascii_alphabetic()).next()?;
    let [start, end] = DEFAULT_DATES;
    [format!("{rule},{start},{end}"), format!("{rule},{end}"), format!("{name}0")]
        .iter()
        .find_map(|rule| TimeZone::posix(rule).ok())
}
