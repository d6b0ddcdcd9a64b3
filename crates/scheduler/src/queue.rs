//! A first-in, first-out queue of waiters, any of which can leave it in constant time.

use slab::Slab;

/// The end of the list.
const NONE: u32 = u32::MAX;
/// An emptied queue with room for more than this gives its memory back.
const MAX_IDLE_CAPACITY: usize = 16;

/// A waiter's place in a [`WaitQueue`]. It is valid until [`WaitQueue::leave`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(u32);

struct Node<T> {
    /// Absent once the waiter has been called.
    waiter: Option<T>,
    previous: u32,
    next: u32,
}

/// The waiters for one thing. One that has been called keeps its ticket until it leaves.
pub struct WaitQueue<T> {
    nodes: Slab<Node<T>>,
    first: u32,
    last: u32,
    waiting: u32,
}

impl<T> Default for WaitQueue<T> {
    #[inline]
    fn default() -> Self {
        Self { nodes: Slab::new(), first: NONE, last: NONE, waiting: 0 }
    }
}

impl<T> WaitQueue<T> {
    /// How many tickets are held, called or not.
    #[inline]
    pub fn tickets(&self) -> usize {
        self.nodes.len()
    }

    /// How many waiters have been called and have not left.
    #[inline]
    pub fn called(&self) -> usize {
        self.nodes.len() - self.waiting as usize
    }

    /// Whether the holder of `ticket` has yet to be called.
    #[inline]
    pub fn is_waiting(&self, ticket: Ticket) -> bool {
        self.nodes[ticket.0 as usize].waiter.is_some()
    }

    /// Adds a waiter at the end.
    #[inline]
    pub fn join(&mut self, waiter: T) -> Ticket {
        let node = Node { waiter: Some(waiter), previous: self.last, next: NONE };
        let index = self.nodes.insert(node) as u32;
        match std::mem::replace(&mut self.last, index) {
            NONE => self.first = index,
            last => self.nodes[last as usize].next = index,
        }
        self.waiting += 1;
        Ticket(index)
    }

    /// A ticket that counts as called already.
    pub fn join_called(&mut self) -> Ticket {
        Ticket(self.nodes.insert(Node { waiter: None, previous: NONE, next: NONE }) as u32)
    }

    /// Calls the first waiter, and hands it over.
    #[inline]
    pub fn call_next(&mut self) -> Option<T> {
        if self.first == NONE { None } else { self.unlink(self.first) }
    }

    /// Gives a ticket up.
    #[inline]
    pub fn leave(&mut self, ticket: Ticket) {
        self.unlink(ticket.0);
        self.nodes.remove(ticket.0 as usize);
        if self.nodes.is_empty() && self.nodes.capacity() > MAX_IDLE_CAPACITY {
            self.nodes = Slab::new();
        }
    }

    /// The same queue, with the same tickets, of other waiters.
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> WaitQueue<U> {
        let nodes = self.nodes.into_iter().map(|(index, Node { waiter, previous, next })| {
            (index, Node { waiter: waiter.map(&mut convert), previous, next })
        });
        WaitQueue {
            nodes: nodes.collect(),
            first: self.first,
            last: self.last,
            waiting: self.waiting,
        }
    }

    #[inline]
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
        self.waiting -= 1;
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
