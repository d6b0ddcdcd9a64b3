//! A first-in, first-out queue of waiters, any of which can leave it in constant time.

use std::mem;
use std::num::NonZeroU32;

use slab::Slab;

/// The end of the list.
const NONE: u32 = u32::MAX;

/// A waiter's place in a [`WaitQueue`]. It is valid until [`WaitQueue::leave`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(NonZeroU32);

impl Ticket {
    const FRONT: Self = Self(NonZeroU32::MAX);

    fn in_list(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    fn index(self) -> u32 {
        self.0.get() - 1
    }
}

/// The waiters for one thing. One that has been called keeps its ticket until it leaves.
pub struct WaitQueue<T> {
    /// A waiter that found nobody waiting, which is the usual case and allocates nothing.
    front: Option<T>,
    is_front_taken: bool,
    tickets: u32,
    called: u32,
    /// Those behind it.
    list: Option<Box<List<T>>>,
}

struct List<T> {
    nodes: Slab<Node<T>>,
    first: u32,
    last: u32,
}

struct Node<T> {
    /// Absent once the waiter has been called.
    waiter: Option<T>,
    previous: u32,
    next: u32,
}

impl<T> Default for WaitQueue<T> {
    #[inline]
    fn default() -> Self {
        Self { front: None, is_front_taken: false, tickets: 0, called: 0, list: None }
    }
}

impl<T> WaitQueue<T> {
    /// How many tickets are held, called or not.
    #[inline(always)]
    pub fn tickets(&self) -> usize {
        self.tickets as usize
    }

    /// How many waiters have been called and have not left.
    #[inline(always)]
    pub fn called(&self) -> usize {
        self.called as usize
    }

    /// Whether anyone has yet to be called.
    #[inline(always)]
    pub fn has_waiters(&self) -> bool {
        self.called < self.tickets
    }

    /// Whether the holder of `ticket` has yet to be called.
    #[inline(always)]
    pub fn is_waiting(&self, ticket: Ticket) -> bool {
        match &self.list {
            Some(list) if ticket != Ticket::FRONT => {
                list.nodes[ticket.index() as usize].waiter.is_some()
            }
            _ => self.front.is_some(),
        }
    }

    /// Those that have yet to be called, in order.
    pub fn waiters(&self) -> impl Iterator<Item = &T> {
        let node = |index: u32| self.list.as_ref()?.nodes.get(index as usize);
        let first = self.list.as_ref().and_then(|list| node(list.first));
        let rest = std::iter::successors(first, move |it| node(it.next));
        self.front.iter().chain(rest.filter_map(|it| it.waiter.as_ref()))
    }

    /// Adds a waiter at the end.
    #[inline(always)]
    pub fn join(&mut self, waiter: T) -> Ticket {
        let is_first = !self.is_front_taken && !self.has_waiters();
        self.tickets += 1;
        if !is_first {
            return self.list().push(waiter);
        }
        (self.front, self.is_front_taken) = (Some(waiter), true);
        Ticket::FRONT
    }

    /// A ticket that counts as called already.
    pub fn join_called(&mut self) -> Ticket {
        (self.tickets, self.called) = (self.tickets + 1, self.called + 1);
        if !mem::replace(&mut self.is_front_taken, true) {
            return Ticket::FRONT;
        }
        Ticket::in_list(self.list().nodes.insert(Node { waiter: None, previous: NONE, next: NONE }))
    }

    /// Calls the first waiter, and hands it over.
    #[inline(always)]
    pub fn call_next(&mut self) -> Option<T> {
        if !self.has_waiters() {
            return None;
        }
        self.called += 1;
        if self.front.is_some() {
            return self.front.take();
        }
        let list = self.list.as_mut()?;
        list.unlink(list.first)
    }

    /// Gives a ticket up.
    #[inline(always)]
    pub fn leave(&mut self, ticket: Ticket) {
        let waiter = if ticket == Ticket::FRONT {
            self.is_front_taken = false;
            self.front.take()
        } else {
            self.leave_list(ticket.index())
        };
        self.tickets -= 1;
        self.called -= u32::from(waiter.is_none());
    }

    /// The same queue, with the same tickets, of other waiters.
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> WaitQueue<U> {
        let Self { front, is_front_taken, tickets, called, list } = self;
        let front = front.map(&mut convert);
        let list = list.map(|list| {
            let nodes = list.nodes.into_iter().map(|(index, Node { waiter, previous, next })| {
                (index, Node { waiter: waiter.map(&mut convert), previous, next })
            });
            Box::new(List { nodes: nodes.collect(), first: list.first, last: list.last })
        });
        WaitQueue { front, is_front_taken, tickets, called, list }
    }

    fn list(&mut self) -> &mut List<T> {
        self.list
            .get_or_insert_with(|| Box::new(List { nodes: Slab::new(), first: NONE, last: NONE }))
    }

    fn leave_list(&mut self, index: u32) -> Option<T> {
        let list = self.list();
        let waiter = list.unlink(index);
        list.nodes.remove(index as usize);
        if list.nodes.is_empty() {
            self.list = None;
        }
        waiter
    }
}

impl<T> List<T> {
    fn push(&mut self, waiter: T) -> Ticket {
        let index =
            self.nodes.insert(Node { waiter: Some(waiter), previous: self.last, next: NONE });
        match mem::replace(&mut self.last, index as u32) {
            NONE => self.first = index as u32,
            last => self.nodes[last as usize].next = index as u32,
        }
        Ticket::in_list(index)
    }

    fn unlink(&mut self, index: u32) -> Option<T> {
        let node = &mut self.nodes[index as usize];
        let (waiter, previous, next) = (node.waiter.take()?, node.previous, node.next);
        match previous {
            NONE => self.first = next,
            _ => self.nodes[previous as usize].next = next,
        }
        match next {
            NONE => self.last = previous,
            _ => self.nodes[next as usize].previous = previous,
        }
        Some(waiter)
    }
}

#[cfg(test)]
mod tests {
    use super::WaitQueue;

    #[test]
    fn waiters_are_called_in_order_whoever_leaves() {
        for leaver in 0..4 {
            let mut queue = WaitQueue::default();
            let tickets: Vec<_> = (0..4).map(|waiter| queue.join(waiter)).collect();
            queue.leave(tickets[leaver]);
            queue.join(4);
            let called: Vec<_> = std::iter::from_fn(|| queue.call_next()).collect();
            assert_eq!(called, (0..5).filter(|&waiter| waiter != leaver).collect::<Vec<_>>());
            assert_eq!((queue.called(), queue.tickets()), (4, 4));
        }
    }
}
