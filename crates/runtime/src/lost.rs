//! Errors that no task has awaited.
//!
//! A task may be awaited long after it failed, so its error is reported only once nobody can await
//! it any more: when its object is collected, or no task is left.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use ciranda_scheduler::scheduler;
use ciranda_vm::Vm;

use crate::state::state;

/// The least time between two collections that look for lost errors.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// Those collections take at most about one part in this many of the time.
const SWEEP_SHARE: u32 = 50;

type Report = dyn Fn(&str) + Send + Sync;

/// Where reports go: to the host, or else to standard error.
#[derive(Clone, Default)]
pub(crate) struct Reporter(Option<Arc<Report>>);

impl Reporter {
    pub fn new(report: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(report)))
    }

    pub fn report(&self, text: &str) {
        match &self.0 {
            Some(report) => report(text),
            // With standard error closed there is nobody left to tell.
            None => drop(writeln!(std::io::stderr(), "{text}")),
        }
    }
}

struct Unawaited {
    reporter: Reporter,
    /// By the number of the task.
    reports: RefCell<BTreeMap<u64, String>>,
}

pub(crate) struct LostErrors {
    unawaited: Rc<Unawaited>,
    /// When to look whether the newest failures can still be awaited.
    sweep_due: Option<Duration>,
    sweep_interval: Duration,
}

/// One failure. Dropping it reports the error, unless that was awaited or reported before.
pub(crate) struct LostError {
    unawaited: Rc<Unawaited>,
    task: u64,
}

impl LostErrors {
    pub fn new(reporter: Reporter) -> Self {
        let unawaited = Rc::new(Unawaited { reporter, reports: RefCell::default() });
        Self { unawaited, sweep_due: None, sweep_interval: SWEEP_INTERVAL }
    }

    pub fn reporter(&self) -> Reporter {
        self.unawaited.reporter.clone()
    }

    pub fn report_all(&self) {
        self.unawaited
            .reports
            .take()
            .values()
            .for_each(|text| self.unawaited.reporter.report(text));
    }
}

impl LostError {
    pub fn new(vm: &mut Vm, task: u64, report: String) -> Self {
        let now = scheduler(vm).embedder().script_time();
        let lost = &mut state(vm).lost;
        lost.unawaited.reports.borrow_mut().insert(task, report);
        lost.sweep_due.get_or_insert(now + lost.sweep_interval);
        Self { unawaited: lost.unawaited.clone(), task }
    }

    /// Takes the report back, since somebody has seen the error.
    pub fn withdraw(&self) -> Option<String> {
        self.unawaited.reports.borrow_mut().remove(&self.task)
    }
}

impl Drop for LostError {
    fn drop(&mut self) {
        if let Some(text) = self.withdraw() {
            self.unawaited.reporter.report(&text);
        }
    }
}

/// Collects garbage soon after a task has failed, since an idle server might otherwise never do so,
/// and never show the error. Returns the time until it wants to be called again. A safe point.
pub(crate) fn sweep(vm: &mut Vm) -> Option<Duration> {
    let lost = &mut state(vm).lost;
    if lost.unawaited.reports.borrow().is_empty() {
        lost.sweep_due = None;
    }
    let due = lost.sweep_due?;
    let start = scheduler(vm).embedder().script_time();
    if start < due {
        return Some(due - start);
    }
    if vm.collector().running {
        // Only a kill can fail it, and the scheduler sees that for itself.
        let _ = vm.collect();
    }
    let spent = scheduler(vm).embedder().script_time().saturating_sub(start);
    let lost = &mut state(vm).lost;
    lost.sweep_due = None;
    lost.sweep_interval = SWEEP_INTERVAL.max(spent * SWEEP_SHARE);
    // Finalisers may have woken tasks or set timers.
    Some(Duration::ZERO)
}
