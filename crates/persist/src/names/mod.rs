//! What goes by name: it is not in the save, and becomes the restoring state's own.
//!
//! A name is resolved only by steps that a script in the [`Realm`] could take itself.

mod locals;
mod methods;
mod naming;
mod paths;
mod realm;
mod resolving;

use ciranda_vm::{Error, Result};
pub(crate) use naming::Namer;
pub use realm::Realm;
pub(crate) use realm::STANDARD_LIBRARIES;
pub(crate) use resolving::resolve;

use crate::{Reader, Writer, invalid};

/// The module whose fields are the globals.
const GLOBALS: &[u8] = b"_G";
/// The most paths that one name has, and the most keys in one.
const MAX_PATHS: usize = 4;
const MAX_KEYS: usize = 8;

/// The name of a module, and then the keys that lead on from it.
type Path = Vec<Vec<u8>>;

#[derive(Clone)]
enum Name {
    /// A key of the caller's table of names.
    Given(Vec<u8>),
    /// The stable name of a native function.
    Native(Vec<u8>),
    /// The first of these paths that leads to a value of this type.
    Paths { type_name: Vec<u8>, paths: Vec<Path> },
    /// `package.loaded`
    Modules,
    /// The metatable of strings.
    StringMetatable,
    /// The metatable of files.
    FileMetatable,
    /// A method or a metamethod of a class, or of the userdata that has a given name.
    Method { is_of_class: bool, owner: Vec<u8>, key: Vec<u8> },
}

impl Name {
    fn path(type_name: &str, keys: &[&[u8]]) -> Self {
        let paths = vec![keys.iter().map(|key| key.to_vec()).collect()];
        Self::Paths { type_name: type_name.into(), paths }
    }

    fn write(&self, out: &mut Writer) {
        match self {
            Self::Given(name) | Self::Native(name) => {
                out.byte(matches!(self, Self::Native(_)).into());
                out.text(name);
            }
            Self::Paths { type_name, paths } => {
                out.byte(2);
                out.text(type_name);
                out.count(paths.len());
                for path in paths {
                    out.count(path.len());
                    path.iter().for_each(|key| out.text(key));
                }
            }
            Self::Modules => out.byte(3),
            Self::StringMetatable => out.byte(4),
            Self::FileMetatable => out.byte(7),
            Self::Method { is_of_class, owner, key } => {
                out.byte(5 + u8::from(*is_of_class));
                out.text(owner);
                out.text(key);
            }
        }
    }

    fn read(input: &mut Reader) -> Result<Self> {
        fn list<T>(
            input: &mut Reader,
            most: usize,
            read: fn(&mut Reader) -> Result<T>,
        ) -> Result<Vec<T>> {
            match input.count()? {
                count if (1..=most).contains(&count) => (0..count).map(|_| read(input)).collect(),
                _ => Err(invalid("a name that is empty or too long")),
            }
        }
        Ok(match input.byte()? {
            0 => Self::Given(input.text()?.into()),
            1 => Self::Native(input.text()?.into()),
            2 => Self::Paths {
                type_name: input.text()?.into(),
                paths: list(input, MAX_PATHS, |input| {
                    list(input, MAX_KEYS, |input| Ok(input.text()?.into()))
                })?,
            },
            3 => Self::Modules,
            4 => Self::StringMetatable,
            7 => Self::FileMetatable,
            kind @ (5 | 6) => Self::Method {
                is_of_class: kind == 6,
                owner: input.text()?.into(),
                key: input.text()?.into(),
            },
            _ => return Err(invalid("a name of an unknown kind")),
        })
    }
}

/// A name from a save, as a message shows it.
pub(crate) fn shown(name: &[u8]) -> String {
    const MAX_SHOWN: usize = 100;
    String::from_utf8_lossy(&name[..name.len().min(MAX_SHOWN)]).into_owned()
}

/// The error for a save that needs `what`.
pub(crate) fn missing(what: &str) -> Error {
    Error::message(format!("cannot restore: the save needs {what}, which is not available here"))
}
