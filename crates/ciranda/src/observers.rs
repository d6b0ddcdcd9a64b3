//! What a host can be told of as scripts run: each switch between coroutines, and each warning.

use std::fmt;

use ciranda_vm as vm;

use crate::{Cx, panics};

/// Control passes from one Lua thread to another. See [`Cx::set_switch_observer`].
///
/// A thread is a coroutine, the root of a task, or the [host's own](Cx::current_coroutine).
pub struct Switch<'a>(&'a vm::Switch);

/// One call of a Lua function on a thread's stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Place {
    /// The chunk's name as messages show it.
    pub source: String,
    /// The line that it has reached, unless it has not started or its chunk is stripped.
    pub line: Option<u32>,
    /// The line on which the function is defined, or 0 for a main chunk.
    pub defined_at: u32,
}

impl Place {
    fn of((function, line): (vm::Function, Option<u32>)) -> Option<Self> {
        let defined_at = function.prototype()?.line_defined;
        let source = String::from_utf8_lossy(&function.short_source()).into_owned();
        Some(Self { source, line, defined_at })
    }
}

impl Switch<'_> {
    /// The [identity](crate::Coroutine::id) of the thread that gives control up.
    pub fn from(&self) -> u64 {
        self.0.identities[0]
    }

    /// The [identity](crate::Coroutine::id) of the thread that gets it.
    pub fn to(&self) -> u64 {
        self.0.identities[1]
    }

    /// [`Cx::fuel_used`] at this moment: a clock that reads the same in every run.
    pub fn fuel_used(&self) -> u64 {
        self.0.fuel_used
    }

    /// The Lua functions that are active in the first thread, innermost first. One that has
    /// returned has none.
    pub fn from_calls(&self) -> impl Iterator<Item = Place> {
        self.0.from.lines().filter_map(Place::of)
    }

    /// The same for the second thread. If it has not started, the function that it is about to.
    pub fn to_calls(&self) -> impl Iterator<Item = Place> {
        let body = self.0.unstarted_body().map(|body| (body, None));
        body.into_iter().chain(self.0.to.lines()).filter_map(Place::of)
    }
}

impl fmt::Debug for Switch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Switch");
        fields.field("from", &self.from()).field("to", &self.to()).finish_non_exhaustive()
    }
}

impl Cx {
    /// Has `observer` told of each [`Switch`]: a resume, a yield, a transfer, the end of a
    /// coroutine, and the start and the end of each turn of a task.
    ///
    /// ```
    /// # let mut lua = ciranda::Lua::new()?;
    /// let (sender, switches) = std::sync::mpsc::channel();
    /// lua.set_switch_observer(move |switch| sender.send((switch.from(), switch.to())).unwrap());
    /// lua.eval::<()>("coroutine.wrap(coroutine.yield)()")?;
    /// let (main, coroutine) = switches.recv().unwrap();
    /// assert_eq!(switches.recv().unwrap(), (coroutine, main));
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn set_switch_observer(&mut self, mut observer: impl FnMut(&Switch<'_>) + Send + 'static) {
        self.vm().set_switch_observer(Some(Box::new(move |switch| {
            panics::contain(|| observer(&Switch(switch)));
        })));
    }

    /// Removes the observer, which makes switching as fast as before.
    pub fn remove_switch_observer(&mut self) {
        self.vm().set_switch_observer(None);
    }

    /// Has `handler` receive each message of `warn`, and errors in finalisers. It also gets
    /// whether the next message continues this one.
    pub fn set_warning_handler(&mut self, mut handler: impl FnMut(&[u8], bool) + Send + 'static) {
        self.vm().set_warning_handler(Box::new(move |text, continued| {
            panics::contain(|| handler(text, continued));
        }));
    }
}
