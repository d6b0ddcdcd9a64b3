//! Finds a deadlock that spans a parent and its workers.
//!
//! 1. A parent that only workers can wake calls the roll. Each worker answers once nothing of its
//!    own can wake it, and says whether it has woken another VM since its last answer.
//! 2. If none has, nor has the parent, then no wake is on its way: each was sent before the call,
//!    and so was seen before its target answered. Otherwise the parent calls again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The time before each call, so that VMs that are only talking to each other are left in peace.
const PAUSE: Duration = Duration::from_millis(50);

pub(super) enum Answer {
    /// The worker has woken another VM.
    Active,
    /// The listing of its tasks.
    Stuck(String),
}

#[derive(Default)]
enum Stage {
    #[default]
    Unneeded,
    Due(Instant),
    /// The answers so far, by seat.
    Called(BTreeMap<usize, Option<String>>),
}

#[derive(Default)]
pub(super) struct RollCall {
    /// Tells an answer to this call from a late one to an earlier call.
    number: u64,
    stage: Stage,
}

/// What the parent is to do next.
pub(super) enum Duty {
    AskAgainIn(Duration),
    WakeWorkers,
    Wait,
}

impl RollCall {
    /// Forgets the answers, because some VM has been given something to do.
    pub fn void(&mut self) {
        if matches!(self.stage, Stage::Called(_)) {
            self.stage = Stage::Unneeded;
        }
    }

    /// For a parent that only the workers in `seats` can wake.
    pub fn advance(&mut self, seats: impl Iterator<Item = usize>) -> Duty {
        let now = Instant::now();
        match self.stage {
            Stage::Unneeded => {
                self.stage = Stage::Due(now + PAUSE);
                Duty::AskAgainIn(PAUSE)
            }
            Stage::Due(due) if now < due => Duty::AskAgainIn(due - now),
            Stage::Due(_) => {
                self.number += 1;
                self.stage = Stage::Called(seats.map(|seat| (seat, None)).collect());
                Duty::WakeWorkers
            }
            Stage::Called(_) => Duty::Wait,
        }
    }

    /// The number of the call that `seat` has yet to answer.
    pub fn awaits(&self, seat: usize) -> Option<u64> {
        let Stage::Called(answers) = &self.stage else { return None };
        answers.get(&seat)?.is_none().then_some(self.number)
    }

    pub fn record(&mut self, seat: usize, number: u64, answer: Answer) {
        match (answer, &mut self.stage) {
            (Answer::Active, _) => self.void(),
            (Answer::Stuck(listing), Stage::Called(answers)) if number == self.number => {
                answers.insert(seat, Some(listing));
            }
            _ => {}
        }
    }

    /// The listing of each worker, once all are known to be stuck.
    pub fn listings(&self) -> Option<Vec<String>> {
        let Stage::Called(answers) = &self.stage else { return None };
        answers.values().cloned().collect()
    }
}
