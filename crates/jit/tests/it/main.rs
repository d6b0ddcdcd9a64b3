//! Tests of the compiler, through the embedding API. `lua-tests/hot` has those of its results.

#![cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]

mod baseline;
mod choices;
mod forgeries;
mod limits;
mod listings;
mod objects;

use std::sync::{Arc, Mutex};

use ciranda::{Builder, Jit, Lua};

/// The lines that a state's compiler has reported.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn builder(&self, lists_ir: bool) -> Builder {
        let lines = self.0.clone();
        Lua::builder().jit_log(lists_ir, move |line| lines.lock().unwrap().push(line.to_owned()))
    }

    fn state(&self, choice: Jit) -> Lua {
        self.builder(false).jit(choice).build().unwrap()
    }

    fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    fn count(&self, start: &str) -> usize {
        self.lines().iter().filter(|line| line.starts_with(start)).count()
    }
}
