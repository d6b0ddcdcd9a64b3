//! A pool of threads for system calls that block.
//!
//! tokio's own pool panics when the system refuses its first thread. This one fails the operation.

use std::collections::VecDeque;
use std::time::Duration;
use std::{io, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;

const MAX_THREADS: usize = 512;
/// How long a thread waits for more work before it ends.
const LINGER: Duration = Duration::from_secs(10);

struct Pool {
    queue: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
    idle: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { queue: VecDeque::new(), threads: 0, idle: 0 });
static HAS_WORK: Condvar = Condvar::new();

/// Does `work` on a thread of the pool. If the future is dropped first, the work never starts.
pub(super) async fn run<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = oneshot::channel();
    submit(Box::new(move || {
        if !sender.is_closed() {
            let _ = sender.send(work());
        }
    }))?;
    receiver.await.map_err(io::Error::other)?
}

/// Has `job` done on a thread of the pool.
pub(super) fn submit(job: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    let mut pool = POOL.lock();
    if pool.idle <= pool.queue.len() && pool.threads < MAX_THREADS {
        match thread::Builder::new().name("ciranda-blocking".into()).spawn(serve) {
            Ok(_) => pool.threads += 1,
            Err(error) if pool.threads == 0 => return Err(error),
            Err(_) => {}
        }
    }
    pool.queue.push_back(job);
    HAS_WORK.notify_one();
    Ok(())
}

fn serve() {
    let mut pool = POOL.lock();
    loop {
        while let Some(job) = pool.queue.pop_front() {
            MutexGuard::unlocked(&mut pool, job);
        }
        pool.idle += 1;
        let timed_out = HAS_WORK.wait_for(&mut pool, LINGER).timed_out();
        pool.idle -= 1;
        if timed_out && pool.queue.is_empty() {
            pool.threads -= 1;
            return;
        }
    }
}
