//! Temporary folders.

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use ciranda_scheduler::wait;
use ciranda_stdlib::support::return_outcome;
use ciranda_vm::{Call, Decision, Native, Result, Value};
use tempfile::TempDir;

use crate::class::{Class, data};
use crate::io::interest::Interest;
use crate::io::{blocking, perform};

pub(super) static TEMPDIR: Native = Native::new("tempdir", tempdir);

static INDEX: Native = Native::new("index", index);
static CLOSE: Native = Native::new("close", close);
static FOLDER: Class = Class {
    name: "temporary folder",
    methods: &[],
    metamethods: &[("__index", &INDEX), ("__close", &CLOSE)],
};

/// Empty once it is closed. The object's one slot has the path.
type Folder = Cell<Option<TempDir>>;

/// `fs.tempdir()`
fn tempdir(call: &mut Call) -> Result<Decision> {
    fn make() -> io::Result<TempDir> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        builder.prefix("ciranda-").tempdir()
    }
    let finish = |call: &mut Call, folder: TempDir| {
        let path = call.string(folder.path().as_os_str().as_encoded_bytes())?;
        let object = FOLDER.instance(call, Folder::new(Some(folder)), 1)?;
        call.set_userdata_slot(object, 0, path.into());
        call.ret1(object)
    };
    perform(call, "for a directory", |_, _| Ok(blocking::run(make)), finish)
}

fn index(call: &mut Call) -> Result<Decision> {
    let (object, key) = (FOLDER.this::<Folder>(call)?, call.arg(2).as_str());
    call.ret1(match key.as_ref().map(|key| key.as_bytes()) {
        Some(b"path") => object.slot(0),
        Some(b"close") => Some(Value::from(&CLOSE)),
        _ => None,
    })
}

/// `folder:close()`
fn close(call: &mut Call) -> Result<Decision> {
    let object = FOLDER.this::<Folder>(call)?;
    let take = || data::<Folder>(&object).take();
    let remove = |folder: Option<TempDir>| folder.map_or(Ok(()), TempDir::close);
    if wait::current(call).is_err() {
        return return_outcome(call, remove(take()), None);
    }
    let start = |_: &mut Call, interest: &Arc<Interest>| {
        let folder = take();
        // Once the task has ended, the process may exit with the folder half removed.
        Ok(blocking::run(interest.clone().insist(move || remove(folder))))
    };
    perform(call, "for a directory", start, |call, ()| call.ret1(true))
}
