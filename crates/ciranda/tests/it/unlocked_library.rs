//! What another OS thread does while a library function has the universe unlocked.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use ciranda::{FairLock, Lua};

/// Resumes the coroutine `writer`, which `setup` makes, and runs `meddling` on this thread during
/// its first write. Returns all that it wrote.
fn written_despite(setup: &str, meddling: &str) -> Vec<u8> {
    let (started, is_writing) = mpsc::channel();
    let (go_on, may_go_on) = mpsc::channel::<()>();
    // Allocated now, so that it cannot take the place of a freed string.
    let written = Arc::new(Mutex::new(Vec::with_capacity(1 << 16)));
    let sink = written.clone();
    let output = move |text: &[u8]| {
        started.send(()).ok();
        may_go_on.recv().ok();
        sink.lock().unwrap().extend_from_slice(text);
    };
    let mut lua = Lua::builder().output(output).build().unwrap();
    lua.eval::<()>(setup).unwrap();
    let shared = lua.share(FairLock::default());
    thread::scope(|threads| {
        threads.spawn(|| shared.lock().eval::<()>("assert(coroutine.resume(writer))").unwrap());
        let _go_on = go_on;
        is_writing.recv().unwrap();
        shared.lock().eval::<()>(meddling).unwrap();
    });
    std::mem::take(&mut *written.lock().unwrap())
}

#[test]
fn the_arguments_of_a_write_cannot_be_replaced() {
    for function in ["io.write", "print"] {
        let written = written_despite(
            &format!(
                "local texts = {{ ('a'):rep(20000) }}
                writer = coroutine.create(function() {function}(table.remove(texts)) end)"
            ),
            "for n = 1, 3 do assert(debug.setlocal(writer, 0, n, nil) == nil) end
            collectgarbage()
            others = {}
            for i = 1, 16 do others[i] = ('b'):rep(20000) end",
        );
        assert!(written.trim_ascii_end() == [b'a'; 20000], "{function}");
    }
}

#[test]
fn print_keeps_a_tostring_that_it_has_found() {
    let written = written_despite(
        "local text = 'second'
        meta = { __tostring = function() return text end }
        alive = setmetatable({ meta.__tostring }, { __mode = 'v' })
        writer = coroutine.create(function() print('first', setmetatable({}, meta)) end)",
        "meta.__tostring = nil collectgarbage() assert(alive[1])",
    );
    assert_eq!(written, b"first\tsecond\n");
}
