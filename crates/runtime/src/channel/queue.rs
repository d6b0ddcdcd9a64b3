//! Whose turn it is at a channel: the queues of the tasks that wait to send and to receive.
//!
//! 1. A task in a queue holds a ticket. Calling it reserves a value, or room for one, so a newcomer
//!    cannot overtake it. It takes the value itself when it runs.
//! 2. Every change is followed by [`Queues::call_waiters`], so what a cancelled task had reserved
//!    goes to the next in its queue.

use ciranda_scheduler::wait::Side;
use ciranda_scheduler::{Ticket, WaitQueue};

/// All of a channel but its values. `len`, where it is a parameter, is how many those are.
pub(super) struct Queues<W> {
    pub capacity: usize,
    pub is_closed: bool,
    sides: [WaitQueue<W>; 2],
}

impl<W> Queues<W> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, is_closed: false, sides: Default::default() }
    }

    #[inline(always)]
    pub fn side(&mut self, side: Side) -> &mut WaitQueue<W> {
        &mut self.sides[side as usize]
    }

    pub fn tickets(&self) -> usize {
        self.sides.iter().map(WaitQueue::tickets).sum()
    }

    /// How many operations on this side could be done now.
    #[inline(always)]
    fn possible(&self, side: Side, len: usize) -> usize {
        let receivers = self.sides[Side::Receive as usize].tickets();
        match side {
            _ if self.is_closed => usize::MAX,
            Side::Receive => len,
            Side::Send => self.capacity.saturating_add(receivers).saturating_sub(len),
        }
    }

    /// Whether the running task may act now. It gives up its ticket if that has been called.
    #[inline(always)]
    pub fn admits(&mut self, side: Side, len: usize, ticket: &mut Option<Ticket>) -> bool {
        let (possible, queue) = (self.possible(side, len), self.side(side));
        match *ticket {
            None => possible > queue.called(),
            Some(held) if queue.is_waiting(held) => false,
            Some(held) => {
                queue.leave(held);
                *ticket = None;
                possible > 0
            }
        }
    }

    /// Wakes as many tasks as can act.
    #[inline(always)]
    pub fn call_waiters(&mut self, len: usize, mut wake: impl FnMut(W)) {
        self.call_side(Side::Receive, len, &mut wake);
        self.call_side(Side::Send, len, &mut wake);
    }

    #[inline(always)]
    fn call_side(&mut self, side: Side, len: usize, wake: &mut impl FnMut(W)) {
        while self.side(side).has_waiters() && self.side(side).called() < self.possible(side, len) {
            self.side(side).call_next().into_iter().for_each(&mut *wake);
        }
    }

    pub fn map<V>(self, mut convert: impl FnMut(W) -> V) -> Queues<V> {
        let sides = self.sides.map(|queue| queue.map(&mut convert));
        Queues { capacity: self.capacity, is_closed: self.is_closed, sides }
    }
}
