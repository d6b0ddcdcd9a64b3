//! The two clocks of a VM: the one that scripts see, and the one that limits them.
//!
//! A host may fix the first, so deadlines and budgets use the system's wherever there is one.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ciranda_vm::HAS_SYSTEM;

use crate::panics;

/// A clock of the host's, which gives the time since 1970.
#[derive(Clone)]
pub(crate) struct HostClock {
    read: Arc<dyn Fn() -> Duration + Send + Sync>,
    start: Duration,
}

impl HostClock {
    pub(crate) fn new(read: Arc<dyn Fn() -> Duration + Send + Sync>) -> Self {
        Self { start: read(), read }
    }

    fn since_epoch(&self) -> Duration {
        panics::contain(|| (self.read)()).unwrap_or(self.start)
    }

    fn elapsed(&self) -> Duration {
        self.since_epoch().saturating_sub(self.start)
    }
}

impl ciranda_stdlib::Clock for HostClock {
    fn unix_time(&self) -> i64 {
        self.since_epoch().as_secs().cast_signed()
    }

    fn processor_time(&self) -> f64 {
        self.elapsed().as_secs_f64()
    }
}

/// Both clocks start at zero when the VM is made.
#[derive(Default)]
pub(crate) struct Time {
    system_start: Option<Instant>,
    host: Option<HostClock>,
    /// How many reasons the clock of deadlines has to stand still, and what it shows meanwhile.
    stops: Cell<(usize, Duration)>,
    /// How long it has stood still before.
    lost: Cell<Duration>,
}

impl Time {
    pub(crate) fn new(host: Option<HostClock>) -> Self {
        Self { system_start: HAS_SYSTEM.then(Instant::now), host, ..Self::default() }
    }

    /// The time for budgets.
    pub(crate) fn elapsed(&self) -> Duration {
        self.system().or_else(|| self.host()).unwrap_or_default()
    }

    /// The time for deadlines, which leaves out that in which a debugger has stopped a script.
    pub(crate) fn real(&self) -> Duration {
        match self.stops.get() {
            (0, _) => self.elapsed().saturating_sub(self.lost.get()),
            (_, shown) => shown,
        }
    }

    /// Keeps [`Time::real`] still, until [`Time::start`] has been called as often.
    pub(crate) fn stop(&self) {
        self.stops.set((self.stops.get().0 + 1, self.real()));
    }

    pub(crate) fn start(&self) {
        let (stops, shown) = self.stops.get();
        self.stops.set((stops - 1, shown));
        self.lost.set(self.elapsed().saturating_sub(shown));
    }

    /// The time for scripts' timers.
    pub(crate) fn scripted(&self) -> Duration {
        self.host().or_else(|| self.system()).unwrap_or_default()
    }

    fn system(&self) -> Option<Duration> {
        self.system_start.map(|start| start.elapsed())
    }

    fn host(&self) -> Option<Duration> {
        self.host.as_ref().map(HostClock::elapsed)
    }
}
