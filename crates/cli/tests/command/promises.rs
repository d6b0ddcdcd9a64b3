//! What every later release keeps: the flags, the Lua modules, and binary chunks.
//!
//! A listing may gain lines. It may never lose or change one.

use std::collections::BTreeSet;

use crate::Folder;

fn check_listing(name: &str, listing: &str) {
    insta::with_settings!({ snapshot_path => "promises", prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, listing);
    });
}

/// Each option that `--help` shows, with the name of its value if it has one.
pub fn options() -> Vec<String> {
    let help = Folder::new().run("ciranda --help").stdout;
    let lines = help.lines().filter(|line| line.starts_with("  -"));
    lines.filter_map(|line| line.trim_start().split("  ").next()).map(str::to_owned).collect()
}

#[test]
fn the_flags_stay() {
    let options = options();
    check_listing("flags", &options.join("\n"));
    for option in options {
        let values = [
            ("stat", "x=1"),
            ("mod", "math"),
            ("SIZE", "64M"),
            ("MODE", "off"),
            ("SECONDS", "600"),
        ];
        let words = values.iter().fold(option, |words, (name, value)| words.replace(name, value));
        let outcome = Folder::new().run(&format!("ciranda {words}"));
        assert_eq!(outcome.status, 0, "{words}: {outcome:?}");
    }
}

#[test]
fn the_lua_modules_stay() {
    let folder = Folder::new().with("modules.lua", include_str!("promises/modules.lua"));
    let outcome = folder.run("ciranda modules.lua");
    assert_eq!(outcome.status, 0, "{outcome:?}");
    check_listing("modules", &outcome.stdout);
}

#[test]
fn a_chunk_of_format_1_still_runs() {
    const OPCODES: usize = 31;
    let folder = Folder::new()
        .with("format_1.lua", include_str!("promises/format_1.lua"))
        .with("format_1.chunk", include_bytes!("promises/format_1.chunk"));
    for script in ["format_1.chunk", "format_1.lua"] {
        folder.prints(&format!("ciranda {script}"), include_str!("promises/format_1.out"));
    }

    let listing = folder.run("ciranda --list format_1.chunk").stdout;
    let opcodes =
        listing.lines().filter_map(|line| line.split_once(']')?.1.split_whitespace().next());
    assert_eq!(opcodes.collect::<BTreeSet<_>>().len(), OPCODES, "{listing}");
}

#[test]
fn a_chunk_of_format_2_still_runs() {
    let folder = Folder::new()
        .with("format_2.lua", include_str!("promises/format_2.lua"))
        .with("format_2.chunk", include_bytes!("promises/format_2.chunk"));
    for line in ["ciranda format_2.chunk", "ciranda -e 'dofile(\"format_2.lua\")()'"] {
        folder.prints(line, include_str!("promises/format_2.out"));
    }
}
