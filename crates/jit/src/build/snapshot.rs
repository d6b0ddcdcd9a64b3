//! Snapshots of the state, and the exits that lead to them.

use std::ops::Range;
use std::rc::Rc;

use ciranda_bytecode::Pc;
use ciranda_vm::tier::{self, ExitKind, FrameState, Source, Tag, takes_open_results};

use super::state::Content;
use super::{Builder, Open, Value};
use crate::ir::{ExitData, ExitId, Node, Snapshot};

/// A snapshot that is being taken.
struct Draft {
    saved: Vec<Node>,
    /// The numbers of the unmade objects that it has met.
    objects: Vec<u32>,
}

impl Draft {
    fn save(&mut self, node: Node) -> u16 {
        let index = self.saved.iter().take_while(|&&it| it != node).count();
        self.saved.extend((index == self.saved.len()).then_some(node));
        index as u16
    }
}

impl Builder<'_, '_> {
    /// Makes sure that a guard has a snapshot. The state must be that before the instruction at `pc`.
    pub fn snapshot_at(&mut self, pc: Pc) {
        if self.state.snapshot.is_none() {
            self.take_snapshot(pc);
        }
    }

    /// As [`Builder::snapshot_at`], but never keeps an earlier one.
    pub fn take_snapshot(&mut self, pc: Pc) -> usize {
        let mut draft = Draft { saved: Vec::new(), objects: Vec::new() };
        let mut slots = Vec::new();
        for index in 0..self.state.slots.len() {
            if let Content::Dirty(value) = self.state.slots[index].content {
                slots.push((index as u32, self.source(&mut draft, value)));
            }
        }
        let mut frames = Vec::new();
        for index in 0..self.state.frames.len() {
            let frame = self.state.frames[index];
            let pc = if index + 1 == self.state.frames.len() { pc } else { frame.pc };
            let closure =
                frame.closure.filter(|_| !frame.is_written).map(|it| self.source(&mut draft, it));
            frames.push(FrameState {
                position: frame.proto.map(|it| (it, pc)),
                closure,
                base: frame.base,
                info: frame.info,
            });
        }
        let top = match self.state.open {
            Open::Counted(first, count) => {
                let count = self.typed(Tag::Int, count);
                Some((first, self.source(&mut draft, count)))
            }
            _ => None,
        };
        let mut objects = Vec::new();
        while let Some(&number) = draft.objects.get(objects.len()) {
            let object = self.object(number).clone();
            objects.push(object.map(|value| self.source(&mut draft, value)));
        }
        let (fuel, kind) = (self.state.fuel.unpaid, ExitKind::Planned);
        let dead = self.dead_slots(pc);
        let state = tier::Exit { kind, frames, slots, dead, objects, top, fuel, sites: Vec::new() };
        self.snapshots.push(Rc::new(Snapshot { state, saved: draft.saved }));
        *self.state.snapshot.insert(self.snapshots.len() - 1)
    }

    /// The slots after the last live one, and the dead ones of each frame that waits for a metamethod.
    fn dead_slots(&mut self, pc: Pc) -> Vec<Range<u32>> {
        let mut dead = Vec::new();
        let mut end = 0;
        for index in 0..self.state.frames.len() {
            let frame = self.state.frames[index];
            let size = frame.proto.map_or(0, |proto| proto.portable().frame_size);
            end = end.max(frame.base + u32::from(size));
            if frame.special_call.is_some() && !frame.is_written {
                let slots = self.dead_registers(index - 1);
                let runs = slots.chunk_by(|slot, next| slot + 1 == *next);
                dead.extend(runs.map(|run| run[0]..run[0] + run.len() as u32));
            }
        }
        let (function, base) = (&self.activation().function, self.state.frame().base);
        if !takes_open_results(function.instruction(pc)) {
            let live = function.live_at(pc) | function.closables;
            let last = (0..function.portable.frame_size.into()).rfind(|&it| live.has(it));
            dead.push(base + last.map_or(0, |it| it as u32 + 1)..end);
        }
        dead
    }

    fn source(&mut self, draft: &mut Draft, value: Value) -> Source {
        if let Some(number) = self.unmade(value) {
            if !draft.objects.contains(&number) {
                draft.objects.push(number);
            }
            return Source::Unmade(
                draft.objects.iter().take_while(|&&it| it != number).count() as u16
            );
        }
        if let Some(known) = self.known(value) {
            return Source::Constant(known);
        }
        match self.peek_types(value).only() {
            Some(tag) => Source::Typed(tag, draft.save(value.bits)),
            None => Source::Saved(draft.save(value.tag), draft.save(value.bits)),
        }
    }

    /// An exit to the last snapshot.
    pub fn exit(&mut self, kind: ExitKind) -> ExitId {
        self.exit_at(self.state.snapshot.expect("guards come before effects"), kind)
    }

    pub(super) fn exit_at(&mut self, snapshot: usize, kind: ExitKind) -> ExitId {
        let is_guard = matches!(kind, ExitKind::Guard | ExitKind::GuardBeforeLoop);
        let key = match kind {
            ExitKind::Guard => 0,
            ExitKind::GuardBeforeLoop => 1,
            ExitKind::Planned => 2,
            ExitKind::Room { .. } => 3,
        };
        let exit = *self.exits.entry((snapshot, key)).or_insert_with(|| {
            let snapshot = Rc::clone(&self.snapshots[snapshot]);
            self.graph.exits.push(ExitData { snapshot, kind, sites: Vec::new() });
            ExitId(self.graph.exits.len() as u32 - 1)
        });
        let site = (self.proto(), self.pc());
        if is_guard && !self.graph[exit].sites.contains(&site) {
            self.graph[exit].sites.push(site);
        }
        exit
    }
}
