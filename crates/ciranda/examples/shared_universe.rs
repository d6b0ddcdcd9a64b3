//! Several OS threads in one Lua universe: common globals, one lock, and a Lua thread for each.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use ciranda::{Coroutine, Cx, FairLock, Lua, Result};

const WORKERS: usize = 4;

const SETUP: &str = r#"
    balance = 0
    function deposit(times)
        for _ = 1, times do
            -- The universe's lock guards the VM. The script's data needs a mutex of its own.
            local guard <close> = account:lock()
            balance = balance + 1
        end
    end
    tickets = coroutine.create(function() for n = 1, math.huge do coroutine.yield(n) end end)
"#;

pub(crate) fn main() -> Result<()> {
    let mut lua = Lua::new()?;
    let account = lua.mutex()?;
    lua.set("account", account)?;
    lua.eval::<()>(SETUP)?;
    let tickets: Coroutine = lua.get("tickets")?;

    let (send, receive) = mpsc::channel::<String>();
    let receive = Mutex::new(receive);
    lua.define("receive", move |cx: &mut Cx| Ok(cx.unlocked(|| receive.lock().ok()?.recv().ok())))?;

    let shared = lua.share(FairLock::default());
    shared.set_hand_off(Some(Duration::from_micros(200)));

    thread::scope(|threads| {
        let blocked = threads.spawn(|| shared.lock().eval::<String>("receive()"));
        let busy = threads.spawn(|| shared.lock().eval::<()>("while not finished do end"));

        let workers =
            [(); WORKERS].map(|()| threads.spawn(|| shared.lock().eval::<()>("deposit(10000)")));
        workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))?;
        let balance: i64 = shared.lock().get("balance")?;
        println!("{WORKERS} threads deposited {balance}, while one was blocked and one was busy");

        for turn in ["first", "second"] {
            let resumer = threads.spawn(|| tickets.resume::<i64>(&mut shared.lock(), ()));
            println!(
                "a {turn} thread resumed the same coroutine: {:?}",
                resumer.join().expect("no panic")?
            );
        }

        shared.lock().set("finished", true)?;
        send.send("a letter".into()).map_err(ciranda::Error::external)?;
        busy.join().expect("no panic")?;
        println!("the blocked thread received {}", blocked.join().expect("no panic")?);
        Ok(())
    })
}
