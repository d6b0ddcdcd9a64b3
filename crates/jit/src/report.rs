//! Telling people, and `perf`, what has been compiled.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Write;
use std::sync::Once;

use crate::Options;

/// Where reports go.
pub struct Reporter {
    log: Option<RefCell<crate::Log>>,
    pub lists_ir: bool,
    perf_map: Option<File>,
}

impl Reporter {
    pub fn new(options: &mut Options) -> Reporter {
        // `perf` looks in this file, and nowhere else.
        let path = || format!("/tmp/perf-{}.map", std::process::id());
        let open = || {
            // An earlier process with the same number may have left one. All states share the new one.
            static REMOVED: Once = Once::new();
            REMOVED.call_once(|| _ = fs::remove_file(path()));
            File::options().append(true).create(true).open(path()).ok()
        };
        Reporter {
            log: options.log.take().map(RefCell::new),
            lists_ir: options.lists_ir,
            perf_map: options.perf_map.then(open).flatten(),
        }
    }

    pub fn is_wanted(&self) -> bool {
        self.log.is_some() || self.perf_map.is_some()
    }

    pub fn say(&self, message: impl FnOnce() -> String) {
        if let Some(log) = &self.log {
            log.borrow_mut()(&message());
        }
    }

    pub fn name_code(&self, address: u64, bytes: usize, name: &str) {
        if let Some(mut file) = self.perf_map.as_ref() {
            // A chunk's name may have line breaks in it. Failing to write only leaves code unnamed.
            let _ = file
                .write_all(format!("{address:x} {bytes:x} {}\n", name.escape_debug()).as_bytes());
        }
    }
}
