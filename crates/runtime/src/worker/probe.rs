//! Finds a deadlock that spans a parent and its workers.
//!
//! 1. A parent that only workers can wake sends them a probe. Each answers once nothing of its
//!    own can wake it, and says whether it has woken another VM since its last answer.
//! 2. If none has, nor has the parent, then no wake is on its way: each was sent before the probe,
//!    and so was seen before its target answered. Otherwise the parent probes again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The time before each probe, so that VMs that are only talking to each other are left in peace.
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
    /// The answers so far, by slot.
    Sent(BTreeMap<usize, Option<String>>),
}

#[derive(Default)]
pub(super) struct DeadlockProbe {
    /// Tells an answer to this probe from a late one to an earlier probe.
    number: u64,
    stage: Stage,
}

/// What the parent is to do next.
pub(super) enum ProbeAction {
    AskAgainIn(Duration),
    WakeWorkers,
    Wait,
}

impl DeadlockProbe {
    /// Forgets the answers, because some VM has been given something to do.
    pub fn reset(&mut self) {
        if matches!(self.stage, Stage::Sent(_)) {
            self.stage = Stage::Unneeded;
        }
    }

    /// For a parent that only the workers in `slots` can wake.
    pub fn advance(&mut self, slots: impl Iterator<Item = usize>) -> ProbeAction {
        let now = Instant::now();
        match self.stage {
            Stage::Unneeded => {
                self.stage = Stage::Due(now + PAUSE);
                ProbeAction::AskAgainIn(PAUSE)
            }
            Stage::Due(due) if now < due => ProbeAction::AskAgainIn(due - now),
            Stage::Due(_) => {
                self.number += 1;
                self.stage = Stage::Sent(slots.map(|slot| (slot, None)).collect());
                ProbeAction::WakeWorkers
            }
            Stage::Sent(_) => ProbeAction::Wait,
        }
    }

    /// The number of the probe that `slot` has yet to answer.
    pub fn awaits(&self, slot: usize) -> Option<u64> {
        let Stage::Sent(answers) = &self.stage else { return None };
        answers.get(&slot)?.is_none().then_some(self.number)
    }

    pub fn record(&mut self, slot: usize, number: u64, answer: Answer) {
        match (answer, &mut self.stage) {
            (Answer::Active, _) => self.reset(),
            (Answer::Stuck(listing), Stage::Sent(answers)) if number == self.number => {
                answers.insert(slot, Some(listing));
            }
            _ => {}
        }
    }

    /// The listing of each worker, once all are known to be stuck.
    pub fn listings(&self) -> Option<Vec<String>> {
        let Stage::Sent(answers) = &self.stage else { return None };
        answers.values().cloned().collect()
    }
}
