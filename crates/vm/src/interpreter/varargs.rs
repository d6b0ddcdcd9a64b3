//! `...`, which goes to the registers from `a` on.

use ciranda_bytecode::{Count, Instruction, Pc, Reg};

use super::calls::VALUES_PER_FUEL;
use super::code::Operands;
use super::dispatch::{Cpu, Dispatch, Exit, Handler, Next, form};
use super::learn::{Choice, Site};
use super::returns::deliver;
use crate::object::Results;
use crate::{Builtin, Value};

pub(super) fn choose(site: &Site, first: Reg, count: Count) -> Choice {
    let operands = Operands::call(first, Count::Fixed(0), count);
    if let Instruction::Call { function, args: Count::Open, results } = site.following()
        && usize::from(function.0) + 2 == first.0.into()
        && !site.proto.linked().is_probed(Pc(site.pc.0 + 1))
        && site.register(function).as_native().is_some_and(|it| it.builtin == Builtin::Select)
    {
        let (d, k) = (Results::from(results).0, site.register(function).bits());
        return Some((form::<Select>(), Operands { d, k, ..operands }));
    }
    (count != Count::Fixed(0)).then_some((form::<Varargs>(), operands))
}

/// As many as `c` says.
struct Varargs;

impl Handler for Varargs {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let (thread, dst, results) = (cpu.vm.thread, cpu.register(cpu.operands().a), cpu.results());
        let (first, count) = cpu.frame.varargs();
        if results == Results::OPEN {
            cpu.vm.fuel -= (count / VALUES_PER_FUEL) as i64;
            if !thread.has_room(dst, count) || cpu.vm.out_of_fuel() {
                return cpu.slow_path();
            }
        }
        deliver(thread, dst, results, first, count);
        cpu.next::<N>()
    }
}

/// `select(n, ...)` with no copy of the values that it skips. This is the call that follows as well,
/// whose function is expected to be `k` and whose results are `d`.
struct Select;

impl Handler for Select {
    #[inline(always)]
    fn run<N: Next>(cpu: Cpu) -> Exit {
        let Operands { a, d: results, k: select, .. } = cpu.operands();
        let (thread, function, results) = (cpu.vm.thread, cpu.register(a).sub(2), Results(results));
        if function.get().as_native().is_none() || function.get().bits() != select {
            return cpu.defer_to::<Varargs>();
        }
        let ((first, count), selector) = (cpu.frame.varargs(), function.add(1).get());
        match selector.as_int().and_then(|n| usize::try_from(n).ok()?.checked_sub(1)) {
            Some(skipped) if results != Results::OPEN => {
                let skipped = skipped.min(count);
                deliver(thread, function, results, first.add(skipped), count - skipped);
            }
            None if selector.as_str().is_some_and(|text| text.as_bytes() == b"#") => {
                function.set(Value::from(count as i64));
                deliver(thread, function, results, function, 1);
            }
            _ => return cpu.defer_to::<Varargs>(),
        }
        Dispatch::run(Cpu { ip: cpu.ip.add(2), ..cpu })
    }
}
