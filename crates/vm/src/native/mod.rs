//! The protocol for functions written in Rust.
//!
//! A native function never runs Lua code. It returns a request, and is entered again at the step
//! that it named, with its slots as it left them. What it needs between steps is plain data, so its
//! thread can be suspended at any request. The [`registry`] gives the function a name that outlasts
//! the process, and its [`form`] says what that data is.

mod form;
mod registry;
mod saved;

use std::fmt;

pub use form::{FrameForm, Resumption, SavedState, StateForm};
pub use registry::NativeRegistry;
pub use saved::{CheckedFrame, FrameError, SavedFrame};

use crate::machine::foreign::CCode;
use crate::object::FrameFlags;
use crate::{Call, DirectCall, InPlaceCall, OpenRequest, Result, Returned, Userdata, Value, Vm};

/// Reads the field that the first userdata stands for from the second, or declines. It has no frame,
/// so it must not allocate, touch the slots, run Lua code or panic.
pub type ReadField = fn(&mut Vm, Userdata, Userdata) -> Option<Value>;

/// Gives a function's one result from its first two arguments, or `None` to have it called in full.
/// No frame is pushed for it, so it must not look at any slot.
pub type Frameless = fn(&Vm, Value, Value) -> Option<Value>;

/// Does a common case of a function just as its full call would, or gives `None` to have that made.
pub type InPlace = fn(InPlaceCall) -> Option<Returned>;

/// Does a function's next step, given the one result of its request.
pub type OnResult = fn(OpenRequest, Value) -> Result<Decision>;

/// Does what the function's first step does, and makes its frame only if it needs one.
pub type RunDirectly = fn(&mut Vm, DirectCall) -> Result<Decision>;

/// A function written in Rust.
pub struct Native {
    pub(crate) run: fn(&mut Call) -> Result<Decision>,
    pub(crate) builtin: Builtin,
    pub(crate) is_opaque: bool,
    /// Whether its frames are the machine's own, and no level of the call stack.
    pub(crate) is_hidden: bool,
    pub(crate) read_field: Option<ReadField>,
    pub(crate) frameless: Frameless,
    pub(crate) in_place: InPlace,
    pub(crate) on_result: Option<OnResult>,
    pub(crate) run_directly: Option<RunDirectly>,
    name: &'static str,
    form: &'static FrameForm,
    /// The C function that `run` calls, if it stands for one.
    pub(crate) c_function: Option<CCode>,
}

impl Native {
    /// A function with the name that it has in its library.
    pub const fn new(name: &'static str, run: fn(&mut Call) -> Result<Decision>) -> Native {
        Native {
            run,
            builtin: Builtin::None,
            is_opaque: false,
            is_hidden: false,
            read_field: None,
            frameless: |_, _, _| None,
            in_place: |_| None,
            on_result: None,
            run_directly: None,
            form: &FrameForm::NONE,
            c_function: None,
            name,
        }
    }

    /// Says that this is a standard function whose common cases the interpreter may do itself.
    pub const fn builtin(self, builtin: Builtin) -> Native {
        Native { builtin, ..self }
    }

    /// Gives the interpreter a shortcut for calls with at most two arguments.
    pub const fn frameless(self, frameless: Frameless) -> Native {
        Native { frameless, builtin: Builtin::Frameless, ..self }
    }

    /// Gives it a shortcut that may also make strings, use fuel and have several results.
    pub const fn in_place(self, in_place: InPlace) -> Native {
        Native { in_place, builtin: Builtin::InPlace, ..self }
    }

    /// Gives the interpreter a shortcut for a function that makes many requests in a row. It must
    /// do just what the function's next step would.
    pub const fn on_result(self, on_result: OnResult) -> Native {
        Native { on_result: Some(on_result), ..self }
    }

    /// Hides its slots and upvalues from the debug library, so that no script can change them.
    pub const fn opaque(self) -> Native {
        Native { is_opaque: true, ..self }
    }

    /// Lets a userdata's members be read without calling this, its `__index`.
    ///
    /// The closure's first upvalue must be a table that never changes. For a name, it holds the
    /// function that is the member, or a userdata to give to `read_field`, or nil to have this called.
    pub const fn with_read_field(self, read_field: ReadField) -> Native {
        Native { read_field: Some(read_field), ..self }
    }

    /// Lets the interpreter call a closure of this with no frame, where it wants at most one result.
    pub const fn with_direct_call(self, run: RunDirectly) -> Native {
        Native { run_directly: Some(run), builtin: Builtin::Direct, ..self }
    }

    /// States where its frames can be suspended and what they hold, so that they can be saved.
    pub const fn with_form(self, form: &'static FrameForm) -> Native {
        Native { form, ..self }
    }

    /// What [`Native::with_form`] has stated.
    pub fn form(&self) -> &'static FrameForm {
        self.form
    }

    pub(crate) const fn hidden(self) -> Native {
        Native { is_hidden: true, ..self.opaque() }
    }

    /// The name that it has in its library.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

impl fmt::Debug for Native {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The standard functions that have a path in the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Builtin {
    None,
    Assert,
    Type,
    Select,
    /// It has a [`Native::in_place`] shortcut for what is no number.
    ToNumber,
    RawGet,
    RawSet,
    RawEqual,
    RawLen,
    SetMetatable,
    GetMetatable,
    Pairs,
    Ipairs,
    IpairsStep,
    Next,
    Pcall,
    MathFloor,
    MathCeil,
    MathAbs,
    MathSqrt,
    MathMin,
    MathMax,
    StringByte,
    StringSub,
    StringLen,
    StringChar,
    TableInsert,
    TableRemove,
    TableUnpack,
    Resume,
    Yield,
    Wrapped,
    /// Any function that can take a [`DirectCall`].
    Direct,
    CoroutineStatus,
    /// Any function that has a [`Native::frameless`] shortcut.
    Frameless,
    /// Any function that has a [`Native::in_place`] shortcut.
    InPlace,
}

/// What a native function has decided. Only the methods of [`Call`] make one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Decision(usize);

impl Decision {
    /// The frames say what runs next.
    pub(crate) const CONTINUE: Decision = Decision(usize::MAX);
    /// The task waits.
    pub(crate) const SUSPEND: Decision = Decision(usize::MAX - 1);
    /// A [`DirectCall`] has put its result in place. Only its own handler sees this.
    pub(crate) const FINISHED: Decision = Decision(usize::MAX - 2);

    /// Returns the top `count` slots.
    #[inline(always)]
    pub(crate) fn returning(count: usize) -> Decision {
        Decision(count)
    }

    #[inline(always)]
    pub(crate) fn returned(self) -> Option<usize> {
        (self.0 < Decision::SUSPEND.0).then_some(self.0)
    }
}

/// What happens when a request ends.
#[derive(Clone, Copy, Debug)]
pub struct Then {
    pub(crate) step: u8,
    pub(crate) flags: u16,
}

impl Then {
    /// The request's results are the native function's.
    pub const RETURN: Then = Then { step: u8::MAX, flags: 0 };
    /// The steps of builtins that the interpreter may do in their place.
    pub(crate) const PCALL_RETURN: Then = Then { step: u8::MAX - 1, flags: FrameFlags::PROTECTED };
    pub(crate) const RESUME_RETURN: Then = Then { step: u8::MAX - 2, flags: FrameFlags::PROTECTED };
    pub(crate) const WRAP_RETURN: Then = Then { step: u8::MAX - 3, flags: FrameFlags::PROTECTED };

    /// The native function is entered again at `step`, from 1 to 250.
    #[inline]
    pub const fn step(step: u8) -> Then {
        assert!(matches!(step, 1..=250));
        Then { step, flags: 0 }
    }

    /// The code that runs may not call `coroutine.yield`. Its task can still be suspended.
    #[inline]
    pub const fn no_yield(self) -> Then {
        Then { flags: self.flags | FrameFlags::NO_YIELD, ..self }
    }

    /// As [`Then::protected`], and [`Vm::take_tracebacks`](crate::Vm::take_tracebacks) then says
    /// where the error arose.
    pub const fn traced(self) -> Then {
        Then { flags: self.flags | FrameFlags::TRACED, ..self }.protected()
    }

    /// An error ends the request instead of the native function: see [`Call::failed`].
    #[inline]
    pub const fn protected(self) -> Then {
        Then { flags: self.flags | FrameFlags::PROTECTED, ..self }
    }
}
