//! The host supplies `lua_lock` and `lua_unlock`, and hears of the universe's life.
//!
//! To use a ready-made mutex, or only to watch the calls, see `RawLock` and `Observed`, which need
//! no `unsafe`.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use ciranda::{Cx, LockHooks, Lua, Result};

/// Serves threads in the order in which they asked.
#[derive(Default)]
struct TicketLock {
    tickets: Mutex<Tickets>,
    served: Condvar,
}

#[derive(Default)]
struct Tickets {
    issued: u64,
    serving: u64,
}

impl TicketLock {
    fn tickets(&self) -> MutexGuard<'_, Tickets> {
        self.tickets.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

// SAFETY: only the thread whose ticket is being served returns from `lua_lock`, and the mutex round
// the tickets orders its memory after the previous holder's.
unsafe impl LockHooks for TicketLock {
    fn lua_lock(&self) {
        let mut tickets = self.tickets();
        let mine = tickets.issued;
        tickets.issued += 1;
        drop(self.served.wait_while(tickets, |tickets| tickets.serving != mine));
        println!("lua_lock");
    }

    unsafe fn lua_unlock(&self) {
        println!("lua_unlock");
        self.tickets().serving += 1;
        self.served.notify_all();
    }

    fn universe_opened(&self) {
        println!("the universe opens");
    }

    fn universe_closed(&self) {
        println!("the universe closes");
    }

    fn thread_made(&self) {
        println!("  a Lua thread is made");
    }

    fn thread_freed(&self) {
        println!("  a Lua thread is freed");
    }
}

pub(crate) fn main() -> Result<()> {
    let mut lua =
        Lua::builder().output(|text| print!("  {}", String::from_utf8_lossy(text))).build()?;
    lua.define("wait", |cx: &mut Cx| {
        cx.unlocked(|| println!("  blocking work, without the lock"));
        Ok(())
    })?;
    let shared = lua.share(TicketLock::default());

    let script = "coroutine.wrap(print)('a coroutine runs'); wait()";
    let other = shared.clone();
    std::thread::spawn(move || other.lock().eval::<()>(script)).join().expect("no panic")?;

    shared.lock().eval::<()>("print('the main thread collects'); collectgarbage()")
}
