//! Dates for every year that a C `int` can hold.
//!
//! jiff covers the years to 9999. The calendar repeats every 400 years, weekdays included, so a
//! date further out is moved by whole cycles to where a time zone's first or last rule applies.

use ciranda_number::{Number, NumberText};
use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};

const CYCLE_YEARS: i64 = 400;
const DAY_SECONDS: i64 = 24 * 60 * 60;
const CYCLE_SECONDS: i64 = 146_097 * DAY_SECONDS;
/// How many cycles either side of 1970 are used as they are.
const NEAR_CYCLES: i64 = 10;
/// How many changes of offset either way are searched for one of the wanted kind.
const TRANSITIONS_SEARCHED: usize = 4;
/// What C counts years from.
pub(super) const BASE_YEAR: i64 = 1900;

const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// Splits Unix time into a near moment and the whole cycles that remain.
fn split_cycles(seconds: i64) -> (Timestamp, i64) {
    let cycles = seconds / CYCLE_SECONDS;
    let cycles = cycles - cycles.clamp(-NEAR_CYCLES, NEAR_CYCLES);
    let near = Timestamp::from_second(seconds - cycles * CYCLE_SECONDS);
    (near.expect("eleven cycles either side of 1970 are in range"), cycles)
}

/// A moment as a time zone sees it.
pub(super) struct Moment {
    near: ZonedDateTime,
    years_away: i64,
}

impl Moment {
    /// `None` if C could not represent the year.
    pub fn new(seconds: i64, zone: TimeZone) -> Option<Self> {
        let (near, cycles) = split_cycles(seconds);
        let moment = Self { near: near.to_zoned_datetime(zone), years_away: cycles * CYCLE_YEARS };
        i32::try_from(moment.year() - BASE_YEAR).is_ok().then_some(moment)
    }

    fn year(&self) -> i64 {
        i64::from(self.near.year()) + self.years_away
    }

    /// The numbers of a date table, in the order of [`FIELDS`](super::time::FIELDS).
    pub fn numbers(&self) -> [i64; 8] {
        let near = &self.near;
        [
            self.year(),
            near.month().into(),
            near.day().into(),
            near.hour().into(),
            near.minute().into(),
            near.second().into(),
            near.day_of_year().into(),
            near.weekday().to_sunday_one_offset().into(),
        ]
    }

    pub fn is_summer_time(&self) -> bool {
        self.near.time_zone().to_offset_info(self.near.timestamp()).dst().is_dst()
    }

    /// Appends one conversion of C's `strftime` in the C locale. False if there is no such one.
    pub fn write(&self, out: &mut Vec<u8>, conversion: u8, is_universal: bool) -> bool {
        let near = &self.near;
        let week_year = || i64::from(near.date().iso_week_date().year()) + self.years_away;
        let weekday = || near.weekday().to_sunday_zero_offset();
        let week_from = |weekday: i8| (near.day_of_year() + 6 - i16::from(weekday)) / 7;
        let mut name =
            |name: &str, is_short| out.extend(if is_short { &name[..3] } else { name }.bytes());
        match conversion {
            b'a' | b'A' => name(WEEKDAYS[weekday() as usize], conversion == b'a'),
            b'b' | b'h' | b'B' => name(MONTHS[near.month() as usize - 1], conversion != b'B'),
            b'p' => name(if near.hour() < 12 { "AM" } else { "PM" }, false),
            b'Z' if is_universal => name("GMT", false),
            b'Z' => name(near.time_zone().to_offset_info(near.timestamp()).abbreviation(), false),
            b'n' => out.push(b'\n'),
            b't' => out.push(b'\t'),
            b'%' => out.push(b'%'),
            b'Y' => write_number(out, self.year(), b""),
            b'y' => write_number(out, self.year().rem_euclid(100), b"00"),
            b'C' => write_number(out, self.year().div_euclid(100), b""),
            b'G' => write_number(out, week_year(), b""),
            b'g' => write_number(out, week_year().rem_euclid(100), b"00"),
            b'm' => write_number(out, near.month(), b"00"),
            b'd' => write_number(out, near.day(), b"00"),
            b'e' => write_number(out, near.day(), b"  "),
            b'j' => write_number(out, near.day_of_year(), b"000"),
            b'H' => write_number(out, near.hour(), b"00"),
            b'I' => write_number(out, (near.hour() + 11) % 12 + 1, b"00"),
            b'M' => write_number(out, near.minute(), b"00"),
            b'S' => write_number(out, near.second(), b"00"),
            b'w' => write_number(out, weekday(), b""),
            b'u' => write_number(out, near.weekday().to_monday_one_offset(), b""),
            b'U' => write_number(out, week_from(weekday()), b"00"),
            b'W' => write_number(out, week_from(near.weekday().to_monday_zero_offset()), b"00"),
            b'V' => write_number(out, near.date().iso_week_date().week(), b"00"),
            b'z' => {
                let offset = near.offset().seconds();
                out.push(if offset < 0 { b'-' } else { b'+' });
                write_number(out, offset.abs() / 3600 * 100 + offset.abs() / 60 % 60, b"0000");
            }
            _ => {
                // In these, a letter is a conversion.
                let parts: &[u8] = match conversion {
                    b'c' => b"a b e T Y",
                    b'D' | b'x' => b"m/d/y",
                    b'F' => b"Y-m-d",
                    b'R' => b"H:M",
                    b'r' => b"I:M:S p",
                    b'T' | b'X' => b"H:M:S",
                    _ => return false,
                };
                for &part in parts {
                    if !part.is_ascii_alphabetic() || !self.write(out, part, is_universal) {
                        out.push(part);
                    }
                }
            }
        }
        true
    }
}

/// Appends `number`, after as much of `padding` as it is shorter than that.
fn write_number(out: &mut Vec<u8>, number: impl Into<i64>, padding: &[u8]) {
    let text = NumberText::new(Number::Int(number.into()));
    out.extend(padding.iter().skip(text.as_bytes().len()).chain(text.as_bytes()));
}

/// The Unix time of a local year, month, day, hour, minute and second, any of which may overflow
/// into the next. Each is within about 2^31 of zero.
pub(super) fn unix_time(
    fields: [i64; 6],
    is_summer_time: Option<bool>,
    zone: &TimeZone,
) -> Option<i64> {
    let [year, month, day, hour, minute, second] = fields;
    let (year, month) = (year + (month - 1).div_euclid(12), (month - 1).rem_euclid(12) + 1);
    let first = Date::new(year.rem_euclid(CYCLE_YEARS) as i16, month as i8, 1).ok()?;
    let local = Offset::UTC.to_timestamp(first.into()).ok()?.as_second()
        + year.div_euclid(CYCLE_YEARS) * CYCLE_SECONDS
        + (day - 1) * DAY_SECONDS
        + (hour * 60 + minute) * 60
        + second;
    let near = Offset::UTC.to_datetime(split_cycles(local).0);
    Some(local - offset_of(near, is_summer_time, zone)?)
}

/// The offset in seconds that `local` is meant to have. If the caller says that it is or is not
/// summer time and the zone disagrees, that is the nearest offset of the stated kind.
fn offset_of(local: DateTime, is_summer_time: Option<bool>, zone: &TimeZone) -> Option<i64> {
    let moment = zone.to_timestamp(local).ok()?;
    let usual = Offset::UTC.to_timestamp(local).ok()?.as_second() - moment.as_second();
    let Some(wanted) = is_summer_time else { return Some(usual) };
    let info = zone.to_offset_info(moment);
    if info.dst().is_dst() == wanted {
        return Some(info.offset().seconds().into());
    }
    let nearest = (zone.preceding(moment).take(TRANSITIONS_SEARCHED))
        .chain(zone.following(moment).take(TRANSITIONS_SEARCHED))
        .find(|change| change.dst().is_dst() == wanted);
    let an_hour_off = usual + if wanted { 3600 } else { -3600 };
    Some(nearest.map_or(an_hour_off, |change| change.offset().seconds().into()))
}
