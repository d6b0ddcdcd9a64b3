//! One universe, several OS threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use ciranda::{
    Cx, ErrorKind, FairLock, Function, Instance, LockEvent, Lua, Observed, RawLock, Result, Shared,
};

use crate::support::{chunk, drive, failure, lua, panic_message, run};

fn with_hand_off(lua: Lua) -> Shared {
    let shared = lua.share(FairLock::default());
    shared.set_hand_off(Some(Duration::ZERO));
    shared
}

/// Defines `meet()`, which blocks, unlocked, until the test waits at the barrier too.
fn meeting(lua: &mut Lua) -> Arc<Barrier> {
    let barrier = Arc::new(Barrier::new(2));
    let theirs = barrier.clone();
    lua.define("meet", move |cx: &mut Cx| Ok(cx.unlocked(|| theirs.wait().is_leader()))).unwrap();
    barrier
}

fn define_mutex(lua: &mut Lua) {
    let mutex = lua.mutex().unwrap();
    lua.set("m", mutex).unwrap();
}

#[test]
fn eight_threads_count_exactly_under_the_script_mutex() {
    let mut lua = lua();
    define_mutex(&mut lua);
    // A cycle starts every few dozen additions, and the call before the write invites a hand-off.
    run(
        &mut lua,
        "collectgarbage('incremental', 110, 100, 10); count = { 0 }; function boxed(n) return { n } end",
    );
    let add = chunk(
        &mut lua,
        "for i = 1, 100000 do local _ <close> = m:lock(); count = boxed(count[1] + 1) end",
    );
    let hand_offs = Arc::new(AtomicUsize::new(0));
    let counted = hand_offs.clone();
    let count = move |event| {
        _ = counted.fetch_add((event == LockEvent::ThreadYield).into(), Ordering::Relaxed)
    };
    let shared = lua.share(Observed::new(FairLock::default(), count));
    shared.set_hand_off(Some(Duration::ZERO));
    thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| add.call::<()>(&mut shared.lock(), ()).unwrap());
        }
    });
    assert_eq!(shared.lock().eval::<i64>("count[1]").unwrap(), 800_000);
    assert!(hand_offs.load(Ordering::Relaxed) > 0);
}

#[test]
fn without_hand_off_a_call_is_atomic() {
    let shared = lua().share(RawLock::<parking_lot::RawMutex>::default());
    let script = "local before = n or 0; for i = 1, 50000 do end; n = before + 1";
    thread::scope(|threads| {
        (0..4).for_each(|_| {
            _ = threads.spawn(|| (0..5).for_each(|_| run(&mut shared.lock(), script)))
        })
    });
    assert_eq!(shared.lock().get::<i64>("n").unwrap(), 20);
}

#[test]
fn lock_and_unlock_pair_up_on_every_path() {
    let mut lua = lua();
    lua.define("explode", |_: &mut Cx| -> Result<()> { panic!("boom") }).unwrap();
    lua.define("outside", |cx: &mut Cx, explode: bool| {
        Ok(cx.unlocked(|| assert!(!explode, "boom")))
    })
    .unwrap();
    let events = Arc::new(Mutex::new(Vec::<(LockEvent, ThreadId)>::new()));
    let record = events.clone();
    let observe = move |event| record.lock().unwrap().push((event, thread::current().id()));
    let shared = lua.share(Observed::new(FairLock::default(), observe));
    shared.set_hand_off(Some(Duration::ZERO));

    let every_path = || {
        run(
            &mut shared.lock(),
            "outside(false); coroutine.wrap(outside)(false); for i = 1, 30000 do end",
        );
        failure::<()>(&mut shared.lock(), "outside(false); error 'x'");
        failure::<()>(&mut shared.lock(), "not Lua at all");
        drive::<()>(&mut shared.lock(), "pause()").unwrap();
        for script in ["explode()", "outside(true)"] {
            assert_eq!(panic_message(|| shared.lock().eval::<()>(script)), "boom");
        }
        let mut cx = shared.lock();
        cx.set_fuel_limit(Some(30_000));
        assert_eq!(failure::<()>(&mut cx, "while true do end").kind(), ErrorKind::Fuel);
    };
    thread::scope(|threads| (0..3).for_each(|_| _ = threads.spawn(every_path)));
    drop(shared);

    let events = events.lock().unwrap();
    let (mut holder, mut yielded) = (None, Vec::new());
    for &(event, thread) in events.iter() {
        // A thread that has handed off has the lock again by its next event.
        if let Some(position) = yielded.iter().position(|&other| other == thread) {
            assert_eq!(holder.replace(yielded.swap_remove(position)), None);
        }
        match event {
            LockEvent::Lock => assert_eq!(holder.replace(thread), None),
            LockEvent::Unlock => assert_eq!(holder.take(), Some(thread)),
            LockEvent::ThreadYield => {
                yielded.push(holder.take().filter(|&holder| holder == thread).unwrap())
            }
            _ => {}
        }
    }
    assert_eq!((holder, yielded), (None, vec![]));
    let count = |wanted| events.iter().filter(|(event, _)| *event == wanted).count();
    assert!(count(LockEvent::Lock) >= 3 * 11);
    assert_eq!(count(LockEvent::ThreadMade), count(LockEvent::ThreadFreed));
    assert_eq!(
        (events[0].0, events[events.len() - 1].0),
        (LockEvent::UniverseOpened, LockEvent::UniverseClosed)
    );
}

#[test]
fn others_make_progress_while_one_thread_loops_and_one_blocks() {
    let mut lua = lua();
    let barrier = meeting(&mut lua);
    let shared = with_hand_off(lua);
    thread::scope(|threads| {
        let mut looper = shared.lock();
        let interrupt = looper.interrupt_handle();
        let blocked = threads.spawn(|| {
            shared.lock().eval::<String>(
                "local kept = { ('x'):rep(99) }; blocked = true; meet(); return kept[1]",
            )
        });
        let (shared, barrier) = (&shared, &barrier);
        threads.spawn(move || {
            while !shared.lock().get::<bool>("blocked").unwrap() {}
            let work = || {
                (0..20).for_each(|_| {
                    run(&mut shared.lock(), "calls = (calls or 0) + 1; collectgarbage()")
                })
            };
            thread::scope(|threads| (0..2).for_each(|_| _ = threads.spawn(work)));
            interrupt.trigger();
            barrier.wait();
        });
        assert_eq!(failure::<()>(&mut looper, "while true do end").kind(), ErrorKind::Interrupted);
        drop(looper);
        assert_eq!(blocked.join().unwrap().unwrap(), "x".repeat(99));
    });
    assert!(shared.lock().get::<i64>("calls").unwrap() >= 20);
}

#[test]
fn no_waiter_starves() {
    // Each thread stays busy until every thread has had the script mutex many times.
    let script = "local me = ...
        repeat
            local _ <close> = m:lock()
            for i = 1, 3000 do end
            turns[me] = turns[me] + 1
        until math.min(table.unpack(turns)) >= 20";
    let mut lua = lua();
    define_mutex(&mut lua);
    lua.set("turns", [0; 6]).unwrap();
    let script = chunk(&mut lua, script);
    lua.set_timeout(Some(Duration::from_secs(120)));
    let (shared, script) = (&with_hand_off(lua), &script);
    thread::scope(|threads| {
        (1..=6).for_each(|me| {
            _ = threads.spawn(move || script.call::<()>(&mut shared.lock(), me).unwrap())
        })
    });
}

#[test]
fn a_coroutine_moves_between_threads_but_runs_on_one_at_a_time() {
    let mut lua = lua();
    let barrier = meeting(&mut lua);
    run(
        &mut lua,
        "co = coroutine.create(function() meet() meet() coroutine.yield() return 'finished' end)",
    );
    let shared = lua.share(FairLock::default());
    thread::scope(|threads| {
        threads.spawn(|| run(&mut shared.lock(), "assert(coroutine.resume(co))"));
        barrier.wait();
        let refusal = shared.lock().eval::<(bool, String)>("coroutine.resume(co)");
        barrier.wait();
        assert_eq!(refusal.unwrap(), (false, "cannot resume non-suspended coroutine".into()));
    });
    assert_eq!(
        shared.lock().eval::<(bool, String)>("coroutine.resume(co)").unwrap(),
        (true, "finished".into())
    );
}

#[test]
fn borrows_and_loans_stay_with_their_thread() {
    let mut lua = lua();
    let barrier = meeting(&mut lua);
    lua.class::<std::cell::Cell<i64>>("Cell")
        .field("value", std::cell::Cell::get)
        .method("during", |cx: &mut Cx, _: &std::cell::Cell<i64>, f: Function| {
            f.call::<i64>(cx, ())
        })
        .finish()
        .unwrap();
    lua.set("cell", Instance(std::cell::Cell::new(1_i64))).unwrap();
    lua.define("loan", |cx: &mut Cx| cx.lent::<i64>().copied()).unwrap();
    let shared = lua.share(FairLock::default());
    thread::scope(|threads| {
        const SCRIPT: &str = "cell:during(function() meet() meet() return cell.value + loan() end)";
        let owner = threads.spawn(|| shared.lock().lend(&mut 41_i64).eval::<i64>(SCRIPT));
        barrier.wait();
        let refusals = ["cell.value", "loan()"].map(|script| shared.lock().eval::<i64>(script));
        barrier.wait();
        let [borrow, loan] = refusals.map(|refusal| refusal.unwrap_err().to_string());
        assert!(borrow.contains("Cell is in use on another thread"), "{borrow}");
        assert!(loan.contains("has not lent"), "{loan}");
        assert_eq!(owner.join().unwrap().unwrap(), 42);
    });
}

#[test]
fn locking_again_on_the_same_thread_is_refused() {
    let shared = lua().share(FairLock::default());
    let mut cx = shared.lock();
    assert_eq!(shared.enter().unwrap_err().kind(), ErrorKind::Misuse);
    assert_eq!(
        panic_message(|| cx.unlocked(|| drop(shared.lock()))),
        "this thread has already locked this Lua universe"
    );
    run(&mut cx, "x = 1");
    drop(cx);
    assert_eq!(shared.lock().get::<i64>("x").unwrap(), 1);
}

#[test]
fn a_panic_or_a_kill_frees_the_lock_and_the_mutexes_of_its_thread_only() {
    let mut lua = lua();
    define_mutex(&mut lua);
    let barrier = meeting(&mut lua);
    lua.define("explode", |_: &mut Cx| -> Result<()> { panic!("boom") }).unwrap();
    let shared = with_hand_off(lua);
    thread::scope(|threads| {
        let bystander = threads
            .spawn(|| shared.lock().eval::<()>("meet() meet() for i = 1, 50000 do end m:lock()"));
        barrier.wait();
        let panicked = threads.spawn(|| shared.lock().eval::<()>("m:lock() explode()")).join();
        let mut cx = shared.lock();
        cx.set_fuel_limit(Some(1000));
        let killed = cx.eval::<()>("m:lock() while true do end");
        cx.unlocked(|| {
            barrier.wait();
            bystander.join().unwrap().unwrap();
        });
        assert!(panicked.is_err());
        assert_eq!(killed.unwrap_err().kind(), ErrorKind::Fuel);
    });
}

#[test]
fn a_deadline_ends_a_wait_for_the_script_mutex() {
    let mut lua = lua();
    define_mutex(&mut lua);
    let shared = lua.share(FairLock::default());
    let mut holder = shared.lock();
    run(&mut holder, "guard = m:lock()");
    let wait = || {
        let mut cx = shared.lock();
        cx.set_timeout(Some(Duration::from_millis(10)));
        failure::<()>(&mut cx, "m:lock()").kind()
    };
    assert_eq!(
        holder.unlocked(|| thread::scope(|threads| threads.spawn(wait).join().unwrap())),
        ErrorKind::Deadline
    );
    run(&mut holder, "guard:unlock(); assert(not m:is_locked())");
}

#[cfg(unix)]
#[test]
fn the_blocking_calls_of_the_library_release_the_lock() {
    // Each command can end only after another thread has entered the universe and made a file.
    for call in ["os.execute(command)", "io.popen(command):read 'a'", "io.popen(command):close()"] {
        let flag = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join(format!("flag-{}", std::process::id()));
        let shared = lua().share(FairLock::default());
        let mut cx = shared.lock();
        cx.set("path", flag.to_str().unwrap()).unwrap();
        cx.set("command", format!("until [ -e '{}' ]; do sleep 0.01; done", flag.display()))
            .unwrap();
        thread::scope(|threads| {
            threads.spawn(|| {
                run(&mut shared.lock(), "os.execute 'sleep 0.05'; io.open(path, 'w'):close()")
            });
            run(&mut cx, &format!("assert({call})"));
            drop(cx);
        });
        std::fs::remove_file(flag).unwrap();
    }
}

#[test]
fn an_interrupt_from_before_sharing_stops_every_thread_that_is_inside() {
    const THREADS: usize = 3;
    let mut lua = lua();
    let all_inside = Arc::new(std::sync::Barrier::new(THREADS + 1));
    let barrier = all_inside.clone();
    lua.define("arrive", move |cx: &mut Cx| Ok(cx.unlocked(|| barrier.wait()).is_leader()))
        .unwrap();
    let interrupt = lua.interrupt_handle();
    // What would stop a thread that the interrupt had missed.
    lua.set_timeout(Some(Duration::from_secs(30)));
    let shared = lua.share(FairLock::default());
    thread::scope(|threads| {
        let spin = || shared.lock().eval::<()>("arrive() while true do end").unwrap_err().kind();
        let spinning = [(); THREADS].map(|()| threads.spawn(spin));
        all_inside.wait();
        interrupt.trigger();
        assert_eq!(
            spinning.map(|thread| thread.join().unwrap()),
            [ErrorKind::Interrupted; THREADS]
        );
    });
    assert_eq!(shared.lock().eval::<i64>("1 + 1").unwrap(), 2);
}
