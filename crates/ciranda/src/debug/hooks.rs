//! Hooks that are written in Rust.

use std::cell::RefCell;
use std::rc::Rc;

use ciranda_vm::{self as vm, Call, Hook, Kill, Str, Thread, Vm};

use super::instruments::Instruments;
use crate::state::State;
use crate::{Cx, Result, panics};

pub(super) type HostHook = Rc<RefCell<dyn FnMut(&mut Cx, HookEvent) -> Result<()>>>;

/// What a hook is to hear of. See [`Cx::set_hook`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct HookEvents {
    calls: bool,
    returns: bool,
    lines: bool,
    count: u32,
}

impl HookEvents {
    /// Nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Each call, of any kind of function.
    pub fn calls(self) -> Self {
        Self { calls: true, ..self }
    }

    /// Each return.
    pub fn returns(self) -> Self {
        Self { returns: true, ..self }
    }

    /// Each new line, and each jump back.
    pub fn lines(self) -> Self {
        Self { lines: true, ..self }
    }

    /// Each time that a coroutine has run so many more instructions.
    pub fn every(self, instructions: u32) -> Self {
        Self { count: instructions, ..self }
    }
}

/// Why a hook is called. [`Cx::current_frame`] is the call that it is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HookEvent {
    /// The function has just been called.
    Call,
    /// It has just replaced its caller, for which there will be no `Return`.
    TailCall,
    /// It is about to return.
    Return,
    /// It is about to run this line, which is 0 in a stripped chunk.
    Line(u32),
    /// The instructions of [`HookEvents::every`] have run.
    Count,
}

impl Cx {
    /// Has `hook` called at `events` in every coroutine and task, present and future. An error that
    /// it returns is raised in the script. It hears nothing of the code that it runs itself.
    ///
    /// It takes the place of any hook of `debug.sethook`, which can in turn replace it. To stop a
    /// script, prefer a [limit](Cx::set_fuel_limit), which is faster and which `pcall` cannot catch.
    /// Setting and removing a hook take time in proportion to the heap.
    ///
    /// ```
    /// use ciranda::debug::{HookEvent, HookEvents};
    ///
    /// # let mut lua = ciranda::Lua::new()?;
    /// let (sender, events) = std::sync::mpsc::channel();
    /// lua.set_hook(HookEvents::new().lines(), move |_, event| Ok(sender.send(event).unwrap()));
    /// lua.eval::<()>("local x = 1\n\nx = x + 1")?;
    /// assert_eq!(Vec::from_iter(events.try_iter()), [HookEvent::Line(1), HookEvent::Line(3)]);
    /// # Ok::<(), ciranda::Error>(())
    /// ```
    pub fn set_hook(
        &mut self,
        events: HookEvents,
        hook: impl FnMut(&mut Cx, HookEvent) -> Result<()> + Send + 'static,
    ) {
        let (vm, HookEvents { calls, returns, lines, count }) = (self.vm(), events);
        Instruments::of(vm).hook.replace(Some(Rc::new(RefCell::new(hook))));
        for thread in threads(vm) {
            vm.set_hook(thread, Some(Hook::for_host(calls, returns, lines, count)));
        }
    }

    /// Removes the hook of [`Cx::set_hook`], which makes scripts as fast as before.
    pub fn remove_hook(&mut self) {
        let vm = self.vm();
        if Instruments::find(vm).and_then(|instruments| instruments.hook.take()).is_some() {
            for thread in threads(vm) {
                if vm.hook(thread).is_some_and(Hook::is_for_host) {
                    vm.set_hook(thread, None);
                }
            }
        }
    }
}

fn threads(vm: &Vm) -> Vec<Thread> {
    let mut threads = Vec::new();
    vm.walk_heap(&mut |object| threads.extend(object.thread));
    threads
}

pub(super) fn call_hook(call: &mut Call) -> vm::Result<()> {
    let event = match call.arg(1).as_str().as_ref().map(Str::as_bytes) {
        Some(b"call") => HookEvent::Call,
        Some(b"tail call") => HookEvent::TailCall,
        Some(b"return") => HookEvent::Return,
        Some(b"line") => HookEvent::Line(call.arg(2).as_int().unwrap_or(0) as u32),
        _ => HookEvent::Count,
    };
    let Some(hook) = Instruments::of(call).hook.borrow().clone() else { return Ok(()) };
    let state = State::of(call).clone();
    let outcome = panics::contain(move || {
        // It is borrowed if it has resumed the coroutine that this event is in.
        let Ok(mut hook) = hook.try_borrow_mut() else { return Ok(()) };
        let outcome =
            Cx::nested(call, &state, |cx| hook(cx, event).map_err(|error| cx.raise(error)));
        call.after_host_call();
        outcome
    });
    outcome.unwrap_or_else(|| Err(vm::Error::kill(Kill::Host)))
}
