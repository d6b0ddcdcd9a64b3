//! `ciranda.fs`: files and directories, handled on a pool of threads.

mod change;
mod temporary;

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use ciranda_stdlib::support::{arg_choice, set_text_field};
use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Decision, MAX_STRING_LENGTH, Native, Result, Table, Vm};

use super::interest::Interest;
use super::special_file::{self, SpecialFile, is_special};
use super::stream::{self, Device};
use super::{blocking, perform, return_failure};
use crate::external_bytes::Charge;

/// How much of a file is read between two looks at the memory limit.
const READ_SIZE: u64 = 64 << 10;

static READ: Native = Native::new("read", read);
static WRITE: Native = Native::new("write", write);
static LIST: Native = Native::new("list", list);
static STAT: Native = Native::new("stat", |call| stat(call, |path| fs::metadata(path)));
static LSTAT: Native = Native::new("lstat", |call| stat(call, |path| fs::symlink_metadata(path)));
static OPEN: Native = Native::new("open", open_stream);
static READLINK: Native = Native::new("readlink", readlink);
static CWD: Native = Native::new("cwd", cwd);

pub(crate) fn open(vm: &mut Vm) -> Result<Table> {
    use change::{CHDIR, COPY, LINK, MKDIR, REMOVE, RENAME, REPLACE, SYMLINK};
    let looks = [&READ, &LIST, &STAT, &LSTAT, &READLINK, &CWD];
    let changes = [&WRITE, &REPLACE, &MKDIR, &RENAME, &REMOVE, &COPY, &LINK, &SYMLINK, &CHDIR];
    ciranda_stdlib::library(vm, &[&looks[..], &changes, &[&OPEN, &temporary::TEMPDIR]].concat())
}

/// What work on the pool has from its task.
struct Request {
    path: PathBuf,
    charge: Charge,
    interest: Arc<Interest>,
}

impl Request {
    fn new(call: &mut Call, interest: &Arc<Interest>) -> Result<Self> {
        let path = call.arg_str(1)?;
        let mut charge = Charge::beside_heap(call);
        charge.add(path.len())?;
        Ok(Self {
            path: ciranda_stdlib::os_string(path.as_bytes()).into(),
            charge,
            interest: interest.clone(),
        })
    }

    /// Accounts for more of the result. Fails if that is too large, or no longer wanted.
    fn grow(&mut self, bytes: usize) -> io::Result<()> {
        self.interest.check()?;
        let fits = self.charge.add(bytes).is_ok() && self.charge.bytes() <= MAX_STRING_LENGTH;
        if fits { Ok(()) } else { Err(io::Error::other("not enough memory")) }
    }

    /// Does `work` on the pool. The charge lasts as long as the result.
    async fn run<T: Send + 'static>(
        mut self,
        work: impl FnOnce(&mut Self, &Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<(T, Charge)> {
        let path = std::mem::take(&mut self.path);
        blocking::run(move || Ok((work(&mut self, &path)?, self.charge))).await
    }
}

/// `fs.read(path)`
fn read(call: &mut Call) -> Result<Decision> {
    fn read_all(request: &mut Request, mut file: impl Read) -> io::Result<Vec<u8>> {
        let mut contents = Vec::new();
        while let count @ 1.. = file.by_ref().take(READ_SIZE).read_to_end(&mut contents)? {
            request.grow(count)?;
        }
        Ok(contents)
    }
    fn work(request: &mut Request, path: &Path) -> io::Result<Vec<u8>> {
        if !is_special(path) {
            return read_all(request, File::open(path)?);
        }
        // Such a read has effects: it takes bytes from the next reader.
        let interest = &request.interest.clone();
        interest.commit(|| {
            let file = &special_file::open(File::options().read(true), path, interest)?;
            read_all(request, SpecialFile { file, interest })
        })
    }
    perform(
        call,
        "for a file",
        |call, interest| Ok(Request::new(call, interest)?.run(work)),
        |call, (contents, _charge)| {
            call.charge(contents.len() / BYTES_PER_FUEL);
            call.make_room(contents.len())?;
            let contents = call.string(&contents)?;
            call.ret1(contents)
        },
    )
}

/// `fs.write(path, data, mode)`
fn write(call: &mut Call) -> Result<Decision> {
    let start = |call: &mut Call, interest: &Arc<Interest>| {
        let (mut request, data) = (Request::new(call, interest)?, call.arg_str(2)?);
        let appends = arg_choice(call, 3, Some(false), &[("w", false), ("a", true)])?;
        request.charge.add(data.len())?;
        call.charge(data.len() / BYTES_PER_FUEL);
        let data = data.as_bytes().to_vec();
        Ok(request.run(move |request, path| {
            let mut options = File::options();
            options.create(true).write(true).append(appends).truncate(!appends);
            let interest = &request.interest;
            interest.commit(|| {
                if is_special(path) {
                    let file = &special_file::open(&mut options, path, interest)?;
                    return SpecialFile { file, interest }.write_all(&data);
                }
                let mut file = options.open(path)?;
                file.write_all(&data).and_then(|()| ciranda_stdlib::close_file(file))
            })
        }))
    };
    perform(call, "for a file", start, |call, _| call.ret1(true))
}

/// `fs.list(path)`
fn list(call: &mut Call) -> Result<Decision> {
    fn work(request: &mut Request, path: &Path) -> io::Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(path)? {
            let name = entry?.file_name().into_encoded_bytes();
            request.grow(size_of_val(&name) + name.len())?;
            names.push(name);
        }
        names.sort_unstable();
        Ok(names)
    }
    perform(
        call,
        "for a directory",
        |call, interest| Ok(Request::new(call, interest)?.run(work)),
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

/// `fs.open(path, mode)`
fn open_stream(call: &mut Call) -> Result<Decision> {
    let start = |call: &mut Call, interest: &Arc<Interest>| {
        let request = Request::new(call, interest)?;
        let modes = [("r", (false, false)), ("w", (true, false)), ("a", (true, true))];
        let (writes, appends) = arg_choice(call, 2, Some((false, false)), &modes)?;
        Ok(request.run(move |request, path| {
            let mut options = File::options();
            options.read(!writes).write(writes).create(writes).append(appends);
            options.truncate(writes && !appends);
            let (may_block, interest) = (is_special(path), &request.interest);
            let file = interest.commit(|| match may_block {
                true => special_file::open_stream(&mut options, writes, path, interest),
                false => options.open(path),
            })?;
            Ok(stream::File::new(file, writes, may_block))
        }))
    };
    perform(call, "for a file", start, |call, (file, _)| {
        let stream = stream::new(call, Device::File(file))?;
        call.ret1(stream)
    })
}

fn return_path(call: &mut Call, path: &Path) -> Result<Decision> {
    let path = call.string(path.as_os_str().as_encoded_bytes())?;
    call.ret1(path)
}

/// `fs.readlink(path)`
fn readlink(call: &mut Call) -> Result<Decision> {
    let start = |call: &mut Call, interest: &Arc<Interest>| {
        Ok(Request::new(call, interest)?.run(|_, path| fs::read_link(path)))
    };
    perform(call, "for a file", start, |call, (target, _)| return_path(call, &target))
}

/// `fs.cwd()`
fn cwd(call: &mut Call) -> Result<Decision> {
    match std::env::current_dir() {
        Ok(path) => return_path(call, &path),
        Err(error) => return_failure(call, &error, None),
    }
}

/// `fs.stat(path)` and `fs.lstat(path)`
fn stat(call: &mut Call, ask: fn(&Path) -> io::Result<Metadata>) -> Result<Decision> {
    let start = |call: &mut Call, interest: &Arc<Interest>| {
        Ok(Request::new(call, interest)?.run(move |_, path| ask(path)))
    };
    perform(call, "for a file", start, |call, (metadata, _): (Metadata, _)| {
        let kind = match metadata.file_type() {
            kind if kind.is_file() => "file",
            kind if kind.is_dir() => "directory",
            kind if kind.is_symlink() => "link",
            _ => "other",
        };
        let modified = metadata.modified().ok().map(|time| match time.duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_secs_f64(),
            Err(before) => -before.duration().as_secs_f64(),
        });
        let stat = call.table(0, 5)?;
        set_text_field(call, stat, "kind", kind.as_bytes())?;
        call.raw_set_field(stat, "size", metadata.len().cast_signed())?;
        call.raw_set_field(stat, "modified", modified.map(|time| time.floor() as i64))?;
        call.raw_set_field(stat, "mtime", modified)?;
        call.raw_set_field(stat, "readonly", metadata.permissions().readonly())?;
        call.ret1(stat)
    })
}
