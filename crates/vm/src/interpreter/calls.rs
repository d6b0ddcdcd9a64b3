//! Calling Lua functions. The function is in the register `a`, with `b` arguments after it, and `c`
//! is what happens to the results.

use std::marker::PhantomData;

use ciranda_bytecode::{Count, Reg};

use super::builtins;
use super::closing::{Closing, closing_first};
use super::code::{Ip, Operands};
use super::coroutines::{Resume, ResumeYielded, Wrapped, Yield};
use super::direct::CallDirect;
use super::dispatch::{BurningFuel, Cpu, Dispatch, Exit, Form, Handler, Next, form};
use super::feedback::Target;
use super::host::YieldExpectingHost;
use super::learn::{Choice, Site, offset};
use super::natives::{self, CallNative};
use super::operand::{A, Source};
use super::optimiser_fence;
use crate::object::{Closure, Frame, FrameFlags, FrameInfoWord, Results};
use crate::value::Slot;
use crate::{Builtin, Event, Then, Thread, Value, Vm};

/// In `b`: the arguments run up to the top.
pub(super) const OPEN_COUNT: u16 = 256;
/// Values that one unit of fuel pays for copying.
pub const VALUES_PER_FUEL: usize = 8;

impl Operands {
    pub(super) fn call(function: Reg, arguments: Count, results: Count) -> Operands {
        let b = if let Count::Fixed(count) = arguments { count.into() } else { OPEN_COUNT };
        Operands { a: offset(function), b, c: Results::from(results).0, ..Operands::default() }
    }
}

pub(super) fn choose(site: &Site, function: Reg, arguments: Count, results: Count) -> Choice {
    let form = match (site.feedback.target, arguments) {
        _ if site.is_varied() => form::<CallAny>(),
        (Target::VarargLua, _) => form::<CallAdjusting>(),
        (Target::Lua, Count::Fixed(_)) => form::<CallLua<Fixed>>(),
        (Target::Lua, Count::Open) => form::<CallLua<Open>>(),
        (Target::Object, _) => form::<CallObject>(),
        (Target::NativeClosure(Builtin::Direct), Count::Fixed(_))
            if matches!(results, Count::Fixed(0 | 1)) && !site.vm.is_sampled() =>
        {
            form::<CallDirect>()
        }
        (other, _) => native_form(other).unwrap_or(form::<CallAny>()),
    };
    let k = site.register(function).bits();
    Some((form, Operands { k, ..Operands::call(function, arguments, results) }))
}

/// The handler for a function that is not Lua's. It may want the function in `k`.
fn native_form(callee: Target) -> Option<Form> {
    Some(match callee {
        Target::NativeClosure(Builtin::Wrapped) => form::<ResumeYielded<Wrapped>>(),
        Target::NativeClosure(_) => form::<CallNative>(),
        Target::Native(Builtin::Resume) => form::<ResumeYielded<Resume>>(),
        Target::Native(Builtin::Yield) => form::<Yield>(),
        Target::YieldToHost => form::<YieldExpectingHost>(),
        Target::Native(Builtin::Pcall) => form::<ProtectedCall>(),
        Target::Native(other) => builtins::form_of(other).unwrap_or(form::<CallNative>()),
        _ => return None,
    })
}

pub(super) fn choose_tail(site: &Site, function: Reg, arguments: Count) -> Choice {
    let is_simple = site.feedback.target == Target::Lua && !site.proto.portable.is_vararg;
    let form = match native_form(site.feedback.target) {
        _ if site.is_varied() => form::<TailCallAny>(),
        Some(form) => form,
        None if !is_simple => form::<TailCallAny>(),
        None if arguments == Count::Open => closing_first::<TailCallLua<Open>>(site),
        None => closing_first::<TailCallLua<Fixed>>(site),
    };
    let k = site.register(function).bits();
    Some((form, Operands { k, ..Operands::call(function, arguments, Count::Open) }))
}

/// A function in the stack, and the number of values after it.
#[derive(Clone, Copy)]
pub(super) struct Arguments {
    pub(super) function: Slot,
    pub(super) count: usize,
}

impl Arguments {
    /// Argument `n`, counting from 1.
    #[inline(always)]
    pub(super) fn get(self, n: usize) -> Option<Value> {
        (n <= self.count).then(|| self.function.add(n).get())
    }

    /// The first argument as a function, with the others as its arguments. There must be one.
    #[inline(always)]
    pub(super) fn shifted(self) -> Arguments {
        Arguments { function: self.function.add(1), count: self.count - 1 }
    }
}

/// How an instruction counts its inputs.
pub(super) trait Counting: 'static {
    /// No function takes more parameters, if there can be that many inputs.
    const MOST_PARAMETERS: usize = usize::MAX;

    /// How many there are from `first` on.
    fn count(cpu: &mut Cpu, first: Slot) -> usize;
}

/// There are `b`.
pub(super) struct Fixed;

impl Counting for Fixed {
    #[inline(always)]
    fn count(cpu: &mut Cpu, _: Slot) -> usize {
        cpu.operands().b.into()
    }
}

/// They run up to the top.
pub(super) struct Open;

impl Counting for Open {
    const MOST_PARAMETERS: usize = u8::MAX as usize;

    #[inline(always)]
    fn count(cpu: &mut Cpu, first: Slot) -> usize {
        let count = cpu.vm.thread.top.get().max(first).since(first);
        cpu.vm.fuel -= (count / VALUES_PER_FUEL) as i64;
        count
    }
}

impl Cpu<'_> {
    #[inline(always)]
    pub(super) fn arguments(&mut self) -> Arguments {
        let function = self.register(self.operands().a);
        let count = match self.operands().b {
            OPEN_COUNT => {
                std::hint::cold_path();
                Open::count(self, function.add(1))
            }
            count => count.into(),
        };
        Arguments { function, count }
    }

    #[inline(always)]
    pub(super) fn results(&self) -> Results {
        Results(self.operands().c)
    }

    /// Whether the function is still the native one in `k`.
    #[inline(always)]
    pub(super) fn calls_expected_native(&self) -> bool {
        let callee = A::get(self);
        callee.as_native().is_some() && callee.bits() == self.operands().k
    }

    /// Leaves this frame to go on at the next instruction, and returns the place above it.
    #[inline(always)]
    pub(super) fn suspend_frame(&self) -> Frame {
        self.frame.set_ip(self.ip.add(1));
        self.frame.callee()
    }

    /// Whether there is room for a frame above this one.
    #[inline(always)]
    pub(super) fn has_frame_room(&self) -> bool {
        self.frame.callee() != self.vm.thread.frames_end.get()
    }
}

/// The call of a Lua function for which nothing has to be linked or grown.
#[derive(Clone, Copy)]
pub(super) struct LuaCall {
    closure: Closure,
    /// How far its registers are moved up, so that extra arguments stay where they are.
    shift: usize,
    count: usize,
}

impl LuaCall {
    /// For `callee` with `count` arguments, once it is in the slot `origin` of `thread`.
    #[inline(always)]
    pub(super) fn plan(thread: Thread, callee: Value, origin: Slot, count: usize) -> Option<Self> {
        let closure = callee.as_closure()?;
        let shift = match closure.arity.get() {
            Closure::UNLINKED => return None,
            Closure::VARARG if count > closure.proto.parameters.into() => count,
            _ => 0,
        };
        let end = origin.add(1 + shift).add_bytes(closure.frame_bytes.into());
        (end <= thread.stack_end.get()).then_some(LuaCall { closure, shift, count })
    }

    /// Starts it in `frame`, with the function in `origin` and the arguments after that.
    #[inline(always)]
    pub(super) fn enter<N: Next>(
        self,
        vm: &mut Vm,
        frame: Frame,
        origin: Slot,
        info: FrameInfoWord,
    ) -> Exit {
        let (base, parameters) = (origin.add(1 + self.shift), self.closure.proto.parameters.into());
        if self.shift > 0 {
            base.copy_from(origin.add(1), parameters);
            origin.add(1).clear(parameters);
        } else if self.count < parameters {
            base.add(self.count).clear(parameters - self.count);
        }
        start::<N>(vm, frame, self.closure, base, info.at(0, self.shift))
    }
}

#[inline(always)]
fn start<N: Next>(
    vm: &mut Vm,
    frame: Frame,
    closure: Closure,
    base: Slot,
    info: FrameInfoWord,
) -> Exit {
    frame.start_lua(closure, base, info);
    N::run(Cpu { vm, ip: closure.proto.entry.get(), registers: base, frame })
}

/// Whether `closure` can run at `base` with `count` arguments just as they are.
#[inline(always)]
pub(super) fn fits(thread: Thread, closure: Closure, base: Slot, count: usize) -> bool {
    // The arities that stand for something else are above any count here.
    debug_assert!(count <= OPEN_COUNT.into());
    usize::from(closure.arity.get()) <= count
        && base.add_bytes(closure.frame_bytes.into()) <= thread.stack_end.get()
}

/// Calls the value at `function` for the instruction at `ip`.
#[inline(never)]
pub(super) fn call_value(
    vm: &mut Vm,
    ip: Ip,
    function: Slot,
    frame: Frame,
    count: usize,
    results: Results,
) -> Exit {
    let mut cpu = Cpu { vm, ip, registers: frame.base.get(), frame };
    if function.get().as_closure().is_none() {
        return natives::call(cpu, Arguments { function, count }, results, |cpu| cpu.slow_path());
    }
    match LuaCall::plan(cpu.vm.thread, function.get(), function, count) {
        Some(call) if cpu.has_frame_room() && cpu.burn_fuel() => {
            let callee = cpu.suspend_frame();
            call.enter::<Dispatch>(cpu.vm, callee, function, FrameInfoWord::new(results))
        }
        _ => cpu.slow_path(),
    }
}

/// A Lua function that gets all its parameters. `k` predicts its first instruction.
pub(super) struct CallLua<C>(PhantomData<C>);

impl<C: Counting> Handler for CallLua<C> {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let Some(closure) = A::get(&cpu).as_closure() else { return cpu.miss() };
        let base = cpu.register(cpu.operands().a).add(1);
        let count = C::count(&mut cpu, base).min(C::MOST_PARAMETERS);
        if !fits(cpu.vm.thread, closure, base, count) || !cpu.has_frame_room() || !cpu.burn_fuel() {
            return cpu.defer_to::<CallAdjusting>();
        }
        let (info, frame) = (FrameInfoWord::new(cpu.results()), cpu.suspend_frame());
        frame.start_lua(closure, base, info);
        Dispatch::run(Cpu { ip: cpu.entry_of(closure), registers: base, frame, ..cpu })
    }
}

/// A Lua function that takes `...`, or lacks some of its parameters.
pub(super) struct CallAdjusting;

impl Handler for CallAdjusting {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let (Arguments { function, count }, results) = (cpu.arguments(), cpu.results());
        call_value(cpu.vm, cpu.ip, function, cpu.frame, count, results)
    }
}

/// An object whose `__call` is a Lua function.
struct CallObject;

impl Handler for CallObject {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        if A::get(&cpu).as_function().is_some() {
            return cpu.miss();
        }
        let (Arguments { function, count }, thread) = (cpu.arguments(), cpu.vm.thread);
        let Some(handler) = call_handler(cpu.vm, function) else { return cpu.slow_path() };
        let Some(call) = LuaCall::plan(thread, handler.into(), function, count + 1) else {
            return cpu.slow_path();
        };
        if !thread.has_room(function, count + 2) || !cpu.has_frame_room() || !cpu.burn_fuel() {
            return cpu.slow_path();
        }
        for position in (0..=count).rev() {
            function.add(position + 1).set(function.add(position).get());
            optimiser_fence();
        }
        function.set(handler);
        let (info, callee) = (FrameInfoWord::new(cpu.results()), cpu.suspend_frame());
        call.enter::<Dispatch>(cpu.vm, callee, function, info)
    }
}

#[inline(never)]
fn call_handler(vm: &Vm, object: Slot) -> Option<Closure> {
    vm.metamethod(object.get(), Event::Call)?.as_closure()
}

/// Any value.
pub(super) struct CallAny;

impl Handler for CallAny {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        match A::get(&cpu).as_closure() {
            Some(_) if cpu.operands().b != OPEN_COUNT => CallLua::<Fixed>::run::<N>(cpu),
            _ => CallAdjusting::run::<N>(cpu),
        }
    }
}

/// A tail call between two functions that take no `...`.
pub(super) struct TailCallLua<C>(PhantomData<C>);

impl<C: Counting> Handler for TailCallLua<C> {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let Some(closure) = A::get(&cpu).as_closure() else { return cpu.miss() };
        let (base, first) = (cpu.registers, cpu.register(cpu.operands().a).add(1));
        let count = C::count(&mut cpu, first).min(C::MOST_PARAMETERS);
        if !fits(cpu.vm.thread, closure, base, count) || !cpu.burn_fuel() {
            return cpu.defer_to::<TailCallAny>();
        }
        base.sub(1).set(closure);
        base.copy_from(first, count);
        start::<Dispatch>(
            cpu.vm,
            cpu.frame,
            closure,
            base,
            cpu.frame.info.get().with(FrameFlags::TAIL),
        )
    }
}

/// A tail call of any value. A native function is called in the ordinary way.
struct TailCallAny;

impl Handler for TailCallAny {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        match A::get(&cpu).as_closure() {
            Some(_) => Closing::<TailCallAdjusting>::run::<N>(cpu),
            None => CallAdjusting::run::<N>(cpu),
        }
    }
}

/// A tail call of any Lua function, from one that has nothing left to close.
struct TailCallAdjusting;

impl Handler for TailCallAdjusting {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        let (Arguments { function, count }, origin) = (cpu.arguments(), cpu.frame.origin());
        match LuaCall::plan(cpu.vm.thread, function.get(), origin, count) {
            Some(call) if cpu.burn_fuel() => {
                origin.copy_from(function, 1 + count);
                let info = FrameInfoWord::new(cpu.frame.results()).with(FrameFlags::TAIL);
                call.enter::<Dispatch>(cpu.vm, cpu.frame, origin, info)
            }
            _ => cpu.slow_path(),
        }
    }
}

/// `pcall` of a Lua function. It makes both frames.
struct ProtectedCall;

impl Handler for ProtectedCall {
    #[inline(always)]
    fn run<N: Next>(mut cpu: Cpu) -> Exit {
        if !cpu.calls_expected_native() {
            return cpu.miss();
        }
        let (thread, arguments) = (cpu.vm.thread, cpu.arguments());
        let base = arguments.function.add(1);
        let plan = |callee| LuaCall::plan(thread, callee, base, arguments.count - 1);
        let Some(call) = arguments.get(1).and_then(plan) else {
            return cpu.defer_to::<CallNative>();
        };
        if cpu.frame.callee().callee() >= thread.frames_end.get()
            || thread.native_depth() >= crate::limits::MAX_NATIVE_DEPTH
        {
            return cpu.defer_to::<CallNative>();
        }
        let info = FrameInfoWord::new(cpu.results()).waiting(Then::PCALL_RETURN);
        let catcher = cpu.suspend_frame();
        catcher.start_native(&crate::builtins::PCALL, base, info.with(FrameFlags::WAITING));
        thread.depth.update(|depth| depth + 1);
        call.enter::<BurningFuel>(
            cpu.vm,
            catcher.callee(),
            base,
            FrameInfoWord::new(Results::NATIVE),
        )
    }
}
