//! Dates for every year that a C `int` can hold.
//!
//! jiff covers the years to 9999. The calendar repeats every 400 years, weekdays included, so a
//! date further out is moved by whole cycles to where a time zone's first or last rule applies.

use std::io::Write;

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
        let week_year = || i64::from(self.near.date().iso_week_date().year()) + self.years_away;
        let text = |format: &str| self.near.strftime(format).to_string();
        let written = match conversion {
            b'Y' => write!(out, "{}", self.year()),
            b'y' => write!(out, "{:02}", self.year().rem_euclid(100)),
            b'C' => write!(out, "{}", self.year().div_euclid(100)),
            b'G' => write!(out, "{}", week_year()),
            b'g' => write!(out, "{:02}", week_year().rem_euclid(100)),
            b'F' => write!(out, "{}{}", self.year(), text("-%m-%d")),
            b'D' | b'x' => write!(out, "{}{:02}", text("%m/%d/"), self.year().rem_euclid(100)),
            b'c' => write!(out, "{}{}", text("%a %b %e %H:%M:%S "), self.year()),
            b'X' => write!(out, "{}", text("%H:%M:%S")),
            b'r' => write!(out, "{}", text("%I:%M:%S %p")),
            b'Z' if is_universal => write!(out, "GMT"),
            b'z' => {
                let offset = self.near.offset().seconds();
                let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
                write!(out, "{sign}{:02}{:02}", minutes / 60, minutes % 60)
            }
            _ if b"aAbBdehHIjmMnpRStTuUVwWZ%".contains(&conversion) => {
                write!(out, "{}", text(&format!("%{}", char::from(conversion))))
            }
            _ => return false,
        };
        written.is_ok()
    }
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
