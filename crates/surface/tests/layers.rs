//! The folders of the public crates import one way, and the command uses only the public API.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

fn crate_folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// The code in a file, or in all the files of a folder, without comments.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return entries(path).map(|path| code(&path)).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    text.lines().flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|it| !it.is_empty())
}

/// The first name of each path that starts with `crate::`.
fn roots(code: &str) -> impl Iterator<Item = &str> {
    code.split("crate::").skip(1).flat_map(|path| match path.strip_prefix('{') {
        Some(group) => words(group.split(';').next().unwrap()).collect(),
        None => Vec::from_iter(words(path).next()),
    })
}

/// For each folder of a crate, the folders that it imports, by name or through `lib.rs`.
fn imports(name: &str) -> BTreeMap<String, BTreeSet<String>> {
    let source = crate_folder(name).join("src");
    let library = code(&source.join("lib.rs"));
    let mut homes = BTreeMap::new();
    for export in library.split("pub use ").skip(1) {
        let names: Vec<_> = words(export.split(';').next().unwrap()).collect();
        let types = names.iter().filter(|name| name.starts_with(char::is_uppercase));
        homes.extend(types.map(|&name| (name, names[0])));
    }
    let folders = entries(&source).filter(|path| path.is_dir()).map(|path| {
        let (folder, code) = (path.file_name().unwrap().to_str().unwrap(), code(&path));
        let modules = roots(&code).map(|root| *homes.get(root).unwrap_or(&root));
        let others = modules.filter(|&module| module != folder && source.join(module).is_dir());
        (folder.to_owned(), others.map(str::to_owned).collect())
    });
    folders.collect()
}

#[test]
fn no_folder_imports_one_that_imports_it_back() {
    for (name, known_import) in [("ciranda", ["host", "values"]), ("runtime", ["task", "channel"])]
    {
        let mut left = imports(name);
        assert!(left[known_import[0]].contains(known_import[1]), "the imports were not understood");
        while let Some(lowest) = left
            .iter()
            .find(|(_, imported)| imported.iter().all(|folder| !left.contains_key(folder)))
            .map(|(folder, _)| folder.clone())
        {
            left.remove(&lowest);
        }
        assert!(left.is_empty(), "a cycle in {name}: {left:?}");
    }
}

#[test]
fn the_command_uses_no_internal_crate() {
    let code = code(&crate_folder("cli").join("src"));
    let internal = ["number", "lexer", "bytecode", "compiler", "vm", "scheduler", "stdlib"];
    let is_internal =
        |word: &&str| word.strip_prefix("ciranda_").is_some_and(|it| internal.contains(&it));
    assert_eq!(words(&code).find(is_internal), None);
}
