//! Making, moving and removing files, folders and links.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use ciranda_vm::limits::BYTES_PER_FUEL;
use ciranda_vm::{Call, Decision, Native, Result};

use super::Request;
use crate::io::interest::Interest;
use crate::io::perform;

pub(super) static MKDIR: Native =
    Native::new("mkdir", |call| change(call, no_more, |path, ()| make_folder(path)));
pub(super) static CHDIR: Native =
    Native::new("chdir", |call| change(call, no_more, |path, ()| env::set_current_dir(path)));
pub(super) static RENAME: Native =
    Native::new("rename", |call| change(call, arg_path, |from, to| fs::rename(from, to)));
pub(super) static LINK: Native =
    Native::new("link", |call| change(call, arg_path, |target, name| fs::hard_link(target, name)));
pub(super) static SYMLINK: Native = Native::new("symlink", |call| change(call, arg_path, symlink));
pub(super) static COPY: Native = Native::new("copy", |call| change(call, arg_path, copy));
pub(super) static REMOVE: Native =
    Native::new("remove", |call| change(call, arg_recursive, remove));
pub(super) static REPLACE: Native = Native::new("replace", |call| change(call, arg_data, replace));

/// The whole of a function that takes a path and what `second` reads, and returns true.
fn change<T: Send + 'static>(
    call: &mut Call,
    second: fn(&mut Call, &mut Request) -> Result<T>,
    effects: fn(&Path, T) -> io::Result<()>,
) -> Result<Decision> {
    let start = |call: &mut Call, interest: &Arc<Interest>| {
        let mut request = Request::new(call, interest)?;
        let second = second(call, &mut request)?;
        Ok(request.run(move |request, path| request.interest.commit(|| effects(path, second))))
    };
    perform(call, "for a file", start, |call, _| call.ret1(true))
}

fn no_more(_: &mut Call, _: &mut Request) -> Result<()> {
    Ok(())
}

fn arg_data(call: &mut Call, request: &mut Request) -> Result<Vec<u8>> {
    let data = call.arg_str(2)?;
    request.charge.add(data.len())?;
    call.charge(data.len() / BYTES_PER_FUEL);
    Ok(data.as_bytes().to_vec())
}

fn arg_path(call: &mut Call, request: &mut Request) -> Result<PathBuf> {
    Ok(ciranda_stdlib::os_string(&arg_data(call, request)?).into())
}

fn arg_recursive(call: &mut Call, _: &mut Request) -> Result<bool> {
    ciranda_stdlib::support::arg_choice(call, 2, Some(false), &[("tree", true)])
}

fn make_folder(path: &Path) -> io::Result<()> {
    // `create_dir_all` takes an empty path for a success.
    if path.as_os_str().is_empty() { fs::create_dir(path) } else { fs::create_dir_all(path) }
}

fn remove(path: &Path, is_recursive: bool) -> io::Result<()> {
    // With a separator at its end, the path of a link would name the link's target.
    let path = path.components().as_path();
    match fs::symlink_metadata(path)?.is_dir() {
        true if is_recursive && path.file_name().is_none() => {
            Err(io::Error::other("the path of a tree must end in its name"))
        }
        true if is_recursive => fs::remove_dir_all(path),
        true => fs::remove_dir(path),
        false => fs::remove_file(path),
    }
}

fn not_a_file() -> io::Error {
    io::Error::other("not a regular file")
}

fn copy(from: &Path, to: PathBuf) -> io::Result<()> {
    // A pipe or a device might block for ever.
    if !fs::metadata(from)?.is_file() {
        return Err(not_a_file());
    }
    match fs::metadata(&to) {
        Ok(existing) if !existing.is_file() => {
            Err(io::Error::other("the destination is not a regular file"))
        }
        Ok(_) if identity(from)? == identity(&to)? => {
            Err(io::Error::other("cannot copy a file onto itself"))
        }
        _ => fs::copy(from, to).map(drop),
    }
}

fn replace(path: &Path, data: Vec<u8>) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let existing = fs::metadata(&path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return Err(not_a_file());
    }
    let folder = path.parent().ok_or_else(not_a_file)?;
    let mut draft = tempfile::Builder::new().make_in(folder, |name| {
        let mut options = fs::File::options();
        // Nobody may open the draft of a private file before it has that file's permissions.
        #[cfg(unix)]
        if existing.is_some() {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        options.write(true).create_new(true).open(name)
    })?;
    let file = draft.as_file_mut();
    if let Some(existing) = existing {
        file.set_permissions(existing.permissions())?;
    }
    file.write_all(&data)?;
    file.sync_all()?;
    draft.persist(&path).map(drop).map_err(|failure| failure.error)
}

#[cfg(unix)]
fn identity(path: &Path) -> io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).map(|metadata| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

#[cfg(unix)]
fn symlink(target: &Path, name: PathBuf) -> io::Result<()> {
    std::os::unix::fs::symlink(target, name)
}

#[cfg(windows)]
fn symlink(target: &Path, name: PathBuf) -> io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    let is_folder = name.parent().is_some_and(|folder| folder.join(target).is_dir());
    if is_folder { symlink_dir(target, name) } else { symlink_file(target, name) }
}
