//! `ciranda.fs`: whole files and directories, handled on tokio's thread pool.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use ciranda_stdlib::support::{arg_choice, set_text_field};
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, MAX_STRING_LENGTH, Native, Result, Step, Table, Vm};

use super::perform;
use crate::ledger::Charge;

/// How much of a file is read between two looks at the memory limit.
const READ_SIZE: u64 = 64 << 10;

static READ: Native = Native::new("read", read);
static WRITE: Native = Native::new("write", write);
static LIST: Native = Native::new("list", list);
static STAT: Native = Native::new("stat", stat);

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    ciranda_stdlib::library(vm, &[&READ, &WRITE, &LIST, &STAT])
}

/// What work on the pool has from its task.
struct Errand {
    path: PathBuf,
    charge: Charge,
    /// The task holds the other count, for as long as it waits.
    interest: Arc<()>,
}

impl Errand {
    fn new(call: &mut Call) -> Result<Self> {
        let path = call.arg_str(1)?;
        let mut charge = Charge::beside_heap(call);
        charge.add(path.len())?;
        Ok(Self {
            path: ciranda_stdlib::os_string(path.as_bytes()).into(),
            charge,
            interest: Arc::new(()),
        })
    }

    /// Accounts for more of the result. Fails if that is too large, or no longer wanted.
    fn grow(&mut self, bytes: usize) -> io::Result<()> {
        if Arc::strong_count(&self.interest) == 1 {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let fits = self.charge.add(bytes).is_ok() && self.charge.bytes() <= MAX_STRING_LENGTH;
        if fits { Ok(()) } else { Err(io::Error::other("not enough memory")) }
    }

    /// Does `work` on the pool. The charge lasts as long as the result.
    async fn run<T: Send + 'static>(
        mut self,
        work: impl FnOnce(&mut Self, &Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<(T, Charge)> {
        let _interest = self.interest.clone();
        let path = std::mem::take(&mut self.path);
        tokio::task::spawn_blocking(move || Ok((work(&mut self, &path)?, self.charge))).await?
    }
}

/// `fs.read(path)`
fn read(call: &mut Call) -> Result<Step> {
    fn work(errand: &mut Errand, path: &Path) -> io::Result<Vec<u8>> {
        let (file, mut contents) = (File::open(path)?, Vec::new());
        while let count @ 1.. = (&file).take(READ_SIZE).read_to_end(&mut contents)? {
            errand.grow(count)?;
        }
        Ok(contents)
    }
    perform(
        call,
        "for a file",
        |call| Ok(Errand::new(call)?.run(work)),
        |call, (contents, _charge)| {
            call.charge(contents.len() / BYTES_PER_FUEL);
            call.make_room(contents.len())?;
            let contents = call.string(&contents)?;
            call.ret1(contents)
        },
    )
}

/// `fs.write(path, data, mode)`
fn write(call: &mut Call) -> Result<Step> {
    let start = |call: &mut Call| {
        let (mut errand, data) = (Errand::new(call)?, call.arg_str(2)?);
        let appends = arg_choice(call, 3, Some(false), &[("w", false), ("a", true)])?;
        errand.charge.add(data.len())?;
        call.charge(data.len() / BYTES_PER_FUEL);
        let data = data.as_bytes().to_vec();
        Ok(errand.run(move |_, path| {
            File::options()
                .create(true)
                .write(true)
                .append(appends)
                .truncate(!appends)
                .open(path)?
                .write_all(&data)
        }))
    };
    perform(call, "for a file", start, |call, _| call.ret1(true))
}

/// `fs.list(path)`
fn list(call: &mut Call) -> Result<Step> {
    fn work(errand: &mut Errand, path: &Path) -> io::Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(path)? {
            let name = entry?.file_name().into_encoded_bytes();
            errand.grow(size_of_val(&name) + name.len())?;
            names.push(name);
        }
        names.sort_unstable();
        Ok(names)
    }
    perform(
        call,
        "for a directory",
        |call| Ok(Errand::new(call)?.run(work)),
        |call, (names, charge)| {
            call.charge(names.len());
            call.make_room(charge.bytes() * 2)?;
            let list = call.table(names.len(), 0)?;
            for (index, name) in (1..).zip(&names) {
                let name = call.string(name)?;
                call.raw_set_int(list, index, name.into())?;
            }
            call.ret1(list)
        },
    )
}

/// `fs.stat(path)`
fn stat(call: &mut Call) -> Result<Step> {
    let start = |call: &mut Call| Ok(Errand::new(call)?.run(|_, path| fs::metadata(path)));
    perform(call, "for a file", start, |call, (metadata, _): (Metadata, _)| {
        let kind = match metadata.file_type() {
            kind if kind.is_file() => "file",
            kind if kind.is_dir() => "directory",
            _ => "other",
        };
        let modified = metadata.modified().ok().map(|time| match time.duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_secs().cast_signed(),
            Err(before) => -before.duration().as_secs_f64().ceil() as i64,
        });
        let stat = call.table(0, 4)?;
        set_text_field(call, stat, "kind", kind.as_bytes())?;
        call.raw_set_field(stat, "size", metadata.len().cast_signed())?;
        call.raw_set_field(stat, "modified", modified)?;
        call.raw_set_field(stat, "readonly", metadata.permissions().readonly())?;
        call.ret1(stat)
    })
}
