//! What a script has done since the page last asked: its output, and who had control.
//!
//! A script can do both without end, so only the start of each is kept.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ciranda::{Place, Switch};

/// The name of the script's chunk.
pub(crate) const SCRIPT: &str = "main.lua";

const MAX_OUTPUT_BYTES: usize = 200_000;
const MAX_OUTPUT_LINES: usize = 5_000;
const MAX_TURNS: usize = 2_000;
/// How many calls of a coroutine are searched for lines of the script.
const MAX_DEPTH: usize = 64;

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The script wrote this.
    Output(Vec<u8>),
    /// No more output is kept.
    OutputFull,
    /// The report of an error that nothing caught.
    Error(String),
    /// A coroutine took control.
    Turn {
        /// Its identity.
        coroutine: u64,
        /// The time since the script started.
        time: Duration,
    },
    /// The outermost function of the script in that coroutine is defined at this line.
    Origin(u32),
    /// That coroutine has got to this line of the script, or else to its end.
    Reached(Option<u32>),
    /// Every task has slept for this long, and a turn follows.
    Slept(Duration),
    /// No more turns are kept.
    TimelineFull,
    /// The script has ended. What follows is cleaning up, and belongs to no turn.
    Closing,
}

#[derive(Default)]
struct Pages {
    events: Vec<Event>,
    output_bytes: usize,
    output_lines: usize,
    is_output_full: bool,
    has_lost_error: bool,
    turns: usize,
    /// The coroutine of the latest turn, unless the VM has been idle since.
    in_control: Option<u64>,
    /// The times between which every task has been asleep, since the latest turn.
    sleep: Option<Range<Duration>>,
}

/// A handle to one journal.
#[derive(Clone, Default)]
pub(crate) struct Journal(Arc<Mutex<Pages>>);

impl Journal {
    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.pages().events)
    }

    pub fn output(&self, bytes: &[u8]) {
        let mut pages = self.pages();
        let kept = pages.admit(bytes);
        match pages.events.last_mut() {
            _ if kept == 0 => {}
            Some(Event::Output(earlier)) => earlier.extend(&bytes[..kept]),
            _ => pages.events.push(Event::Output(bytes[..kept].to_vec())),
        }
        pages.note_overflow(kept < bytes.len());
    }

    /// An error after which the script goes on, so it counts as output.
    pub fn lost_error(&self, report: &str) {
        let mut pages = self.pages();
        pages.has_lost_error = true;
        let kept = report.floor_char_boundary(pages.admit(report.as_bytes()));
        if kept > 0 {
            pages.events.push(Event::Error(report[..kept].to_owned()));
        }
        pages.note_overflow(kept < report.len());
    }

    pub fn has_lost_error(&self) -> bool {
        self.pages().has_lost_error
    }

    /// The error that ends the script, which is shown however much came before.
    pub fn last_error(&self, mut report: String) {
        report.truncate(report.floor_char_boundary(MAX_OUTPUT_BYTES));
        self.pages().events.push(Event::Error(report));
    }

    pub fn is_timeline_full(&self) -> bool {
        self.pages().turns > MAX_TURNS
    }

    /// Notes that every task sleeps from `now` until `end`.
    pub fn sleep(&self, now: Duration, end: Duration) {
        let mut pages = self.pages();
        pages.in_control = None;
        pages.sleep.get_or_insert(now..end).end = end;
    }

    pub fn close(&self) {
        self.pages().events.push(Event::Closing);
    }

    /// Notes a switch. `host` has control between slices and between tasks, and gets no turns.
    pub fn switch(&self, switch: &Switch, host: u64, time: Duration) {
        let mut pages = self.pages();
        if pages.in_control == Some(switch.from()) {
            let places = in_script(switch.from_calls());
            pages.events.extend(places.last().map(|place| Event::Origin(place.defined_at)));
            pages.events.push(Event::Reached(places.first().and_then(|place| place.line)));
        }
        let coroutine = switch.to();
        if coroutine == host || pages.in_control == Some(coroutine) || pages.turns > MAX_TURNS {
            return;
        }
        pages.turns += 1;
        if pages.turns > MAX_TURNS {
            pages.in_control = None;
            return pages.events.push(Event::TimelineFull);
        }
        pages.in_control = Some(coroutine);
        let sleep = pages.sleep.take();
        pages.events.extend(sleep.map(|sleep| Event::Slept(sleep.end.saturating_sub(sleep.start))));
        pages.events.push(Event::Turn { coroutine, time });
        let origin = in_script(switch.to_calls()).pop();
        pages.events.extend(origin.map(|place| Event::Origin(place.defined_at)));
    }
}

impl Pages {
    /// Counts as many of the bytes as the output has room for, and returns how many that is.
    fn admit(&mut self, bytes: &[u8]) -> usize {
        let fitting = &bytes[..bytes.len().min(MAX_OUTPUT_BYTES - self.output_bytes)];
        let lines = fitting.split_inclusive(|&byte| byte == b'\n');
        let mut kept = 0;
        for line in lines.take(MAX_OUTPUT_LINES - self.output_lines) {
            kept += line.len();
            self.output_lines += usize::from(line.ends_with(b"\n"));
        }
        self.output_bytes += kept;
        kept
    }

    fn note_overflow(&mut self, has_overflowed: bool) {
        if has_overflowed && !std::mem::replace(&mut self.is_output_full, true) {
            self.events.push(Event::OutputFull);
        }
    }
}

fn in_script(calls: impl Iterator<Item = Place>) -> Vec<Place> {
    calls.take(MAX_DEPTH).filter(|place| place.source == SCRIPT).collect()
}
