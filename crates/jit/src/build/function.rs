//! What is known of a function before it is translated: its loops, live registers and profile.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use ciranda_bytecode::{Instruction, Pc, Prototype};
use ciranda_vm::tier::{Captures, Met, Observed, ProtoRef, Registers, successors};

/// A loop, which starts at the place in [`Function::order`] that it is listed under.
#[derive(Clone)]
pub struct Loop {
    /// The place after its last instruction.
    pub end: usize,
    pub written: Registers,
    pub read: Registers,
    pub is_innermost: bool,
}

pub struct Function {
    pub proto: ProtoRef,
    pub portable: Arc<Prototype>,
    pub captures: Captures,
    /// The instructions, with the call of each generic loop before its body. So a loop is entered at
    /// its first instruction in this order, and only its jumps to that go backward.
    pub order: Vec<Pc>,
    /// By position, the place in that order.
    places: Vec<usize>,
    pub loops: Vec<Option<Loop>>,
    live: Vec<Registers>,
    observed: Vec<Rc<Observed>>,
    rates: Vec<f32>,
    /// Whether it may have `<close>` variables, which are left to the interpreter.
    pub has_closables: bool,
    /// The registers that may have one. No instruction names them when they are closed.
    pub closables: Registers,
    /// How many of its instructions have been seen to run.
    pub size: usize,
}

impl Function {
    pub fn of(proto: ProtoRef) -> Function {
        let portable = proto.portable();
        let positions = || (0..portable.code.len() as u32).map(Pc);
        let nothing = Rc::<Observed>::default();
        let shared = |seen| if seen == *nothing { Rc::clone(&nothing) } else { Rc::new(seen) };
        let observed: Vec<_> = positions().map(|pc| shared(proto.observed(pc))).collect();
        let closes = |(instruction, seen): (&Instruction, &Rc<Observed>)| match instruction {
            Instruction::ToBeClosed { .. } => true,
            Instruction::ForInPrepare { .. } => seen.has(Met::UNUSUAL | Met::FAILURES),
            Instruction::ForInCall { .. } => seen.has(Met::HANDLER),
            _ => false,
        };
        let has_closables = portable.code.iter().zip(&observed).any(closes);
        let closable = |instruction: &Instruction| match *instruction {
            Instruction::ToBeClosed { variable } => Registers::range(variable.0.into(), 1),
            Instruction::ForInPrepare { state, .. } => Registers::range(state.0.into(), 4),
            _ => Registers::NONE,
        };
        let closables = portable.code.iter().filter(|_| has_closables).map(closable);
        let (captures, order) = (Captures::of(&portable), order_of(&portable.code));
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, pc)| places[pc.0 as usize] = place);
        Function {
            proto,
            loops: loops_of(&portable.code, &order, &places),
            live: live_registers(&portable, &captures),
            rates: positions().map(|pc| proto.rate(pc)).collect(),
            has_closables,
            closables: closables.fold(Registers::NONE, |all, some| all | some),
            size: proto.size(),
            captures,
            order,
            places,
            observed,
            portable,
        }
    }

    pub fn instruction(&self, pc: Pc) -> Instruction {
        self.portable.code[pc.0 as usize]
    }

    pub fn place(&self, pc: Pc) -> usize {
        self.places[pc.0 as usize]
    }

    /// The registers that the code, the collector or the debug library may read from `pc` on.
    pub fn live_at(&self, pc: Pc) -> Registers {
        self.live[pc.0 as usize]
    }

    pub fn observed(&self, pc: Pc) -> &Rc<Observed> {
        &self.observed[pc.0 as usize]
    }

    /// The position whose samples stand for `pc`. The handlers of a loop's call often skip the rest.
    fn sampled(&self, pc: Pc) -> usize {
        pc.0 as usize
            - usize::from(pc.0 > 0 && matches!(self.instruction(pc), Instruction::ForInLoop { .. }))
    }

    pub fn has_run(&self, pc: Pc) -> bool {
        self.observed[self.sampled(pc)].samples > 0
    }

    pub fn rate(&self, pc: Pc) -> f32 {
        self.rates[self.sampled(pc)]
    }

    /// How many of the instructions at these places have been seen to run.
    pub fn size_of(&self, places: Range<usize>) -> usize {
        self.order[places].iter().filter(|&&pc| self.has_run(pc)).count()
    }

    /// Whether a jump between these places would enter a loop other than at its start.
    pub fn enters_loop(&self, from: usize, to: usize) -> bool {
        let is_entered = |(start, found): (usize, &Option<Loop>)| {
            found.as_ref().is_some_and(|it| to < it.end && !(start..it.end).contains(&from))
        };
        to != from + 1 && self.loops[..to].iter().enumerate().any(is_entered)
    }
}

fn order_of(code: &[Instruction]) -> Vec<Pc> {
    let mut order = Vec::with_capacity(code.len());
    let mut is_placed = vec![false; code.len()];
    for (position, instruction) in code.iter().enumerate() {
        let call = match *instruction {
            Instruction::ForInPrepare { call, .. } => call.0 as usize..call.0 as usize + 2,
            _ => 0..0,
        };
        for position in std::iter::once(position).chain(call).filter(|&it| it < code.len()) {
            if !std::mem::replace(&mut is_placed[position], true) {
                order.push(Pc(position as u32));
            }
        }
    }
    order
}

fn loops_of(code: &[Instruction], order: &[Pc], places: &[usize]) -> Vec<Option<Loop>> {
    let mut ends = vec![0; code.len()];
    for (place, &pc) in order.iter().enumerate() {
        for target in successors(code[pc.0 as usize], pc).filter_map(|it| places.get(it.0 as usize))
        {
            if *target <= place {
                ends[*target] = place + 1;
            }
        }
    }
    let mut loops: Vec<Option<Loop>> = vec![None; code.len()];
    for start in (0..code.len()).rev().filter(|&start| ends[start] > 0) {
        let mut found = Loop {
            end: ends[start],
            written: Registers::NONE,
            read: Registers::NONE,
            is_innermost: true,
        };
        // A loop that starts inside this one must end inside it too.
        let mut place = start;
        while place < found.end {
            let instruction = code[order[place].0 as usize];
            found.written |= Registers::written_by(instruction);
            found.read |= Registers::read_by(instruction);
            if let Some(inner) = &loops[place] {
                (found.end, found.is_innermost) = (found.end.max(inner.end), false);
            }
            place += 1;
        }
        loops[start] = Some(found);
    }
    loops
}

fn live_registers(function: &Prototype, captures: &Captures) -> Vec<Registers> {
    let code = &function.code;
    let mut changes = vec![0i32; code.len() + 1];
    for local in function.debug.locals.iter().filter(|local| local.start < local.end) {
        changes[code.len().min(local.start.0 as usize)] += 1;
        changes[code.len().min(local.end.0 as usize)] -= 1;
    }
    let mut locals = 0;
    let mut live: Vec<_> = (0..code.len())
        .map(|position| {
            locals += changes[position];
            Registers::below(locals as usize)
                | captures.open_at(Pc(position as u32))
                | Registers::read_by(code[position])
        })
        .collect();
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (position, &instruction) in code.iter().enumerate().rev() {
            let next = successors(instruction, Pc(position as u32))
                .filter_map(|it| live.get(it.0 as usize));
            let after = next.fold(Registers::NONE, |all, &it| all | it)
                - Registers::written_by(instruction);
            has_changed |= !(after - live[position]).is_empty();
            live[position] |= after;
        }
    }
    live
}
