//! Holds the README and `docs/` to the command. `crates/surface` runs their Rust samples.

use std::fs;
use std::path::{Path, PathBuf};

use ciranda_testkit::repository;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use crate::{Folder, promises};

/// The parts of a Markdown file that can be checked.
#[derive(Default)]
struct Page {
    path: PathBuf,
    /// The language and the text of each fenced block.
    blocks: Vec<(String, String)>,
    links: Vec<String>,
    /// What a link calls each heading.
    anchors: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap();
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        let mut events = Parser::new_ext(&text, Options::ENABLE_TABLES);
        while let Some(event) = events.next() {
            let mut content = || -> String {
                let pieces = events.by_ref().map_while(|event| match event {
                    Event::Text(text) | Event::Code(text) => Some(text.into_string()),
                    _ => None,
                });
                pieces.collect()
            };
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    page.blocks.push((language.into_string(), content()));
                }
                Event::Start(Tag::Heading { .. }) => {
                    let mut anchor = content().to_lowercase().replace(' ', "-");
                    anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
                    page.anchors.push(anchor);
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                _ => {}
            }
        }
        page
    }

    fn name(&self) -> &str {
        self.path.strip_prefix(repository()).unwrap().to_str().unwrap()
    }
}

/// The README, and then the pages of `docs/`.
fn pages() -> Vec<Page> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    [repository().join("README.md")].into_iter().chain(docs).map(|path| Page::read(&path)).collect()
}

fn samples(wanted: &str) -> Vec<String> {
    let blocks = pages().into_iter().flat_map(|page| page.blocks);
    let samples: Vec<_> =
        blocks.filter(|(language, _)| language == wanted).map(|(_, text)| text).collect();
    assert!(!samples.is_empty(), "the manual has no {wanted} samples");
    samples
}

#[test]
fn lua_samples_print_what_their_arrows_say() {
    for sample in samples("lua") {
        let expected = sample.split_inclusive('\n').filter_map(|line| line.split_once("--> "));
        let expected: String = expected.map(|(_, output)| output).collect();
        let outcome = Folder::new().with("sample.lua", &sample).run("ciranda sample.lua");
        assert_eq!((outcome.status, outcome.stdout), (0, expected), "{sample}{}", outcome.stderr);
    }
}

/// The commands of a sample run in turn, in a folder that starts empty.
#[test]
fn console_samples_print_what_follows_each_command() {
    for sample in samples("console") {
        let (folder, mut transcript) = (Folder::new(), String::new());
        for command in sample.lines().filter_map(|line| line.strip_prefix("$ ")) {
            let outcome = folder.run(&format!("exec 2>&1; {command}"));
            transcript += &format!("$ {command}\n{}", outcome.stdout);
        }
        assert_eq!(transcript, sample);
    }
}

#[test]
fn every_page_with_a_rust_sample_is_a_doctest() {
    let doctests = ["crates/surface/src/lib.rs", "crates/capi/src/lib.rs"]
        .map(|path| fs::read_to_string(repository().join(path)).unwrap())
        .concat();
    for page in pages() {
        let has_rust = page.blocks.iter().any(|(language, _)| language.starts_with("rust"));
        assert!(!has_rust || doctests.contains(page.name()), "{}", page.name());
    }
}

#[test]
fn links_lead_somewhere_and_the_readme_has_every_page() {
    let pages = pages();
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let exists = target.exists()
                && (anchor.is_empty() || Page::read(&target).anchors.contains(&anchor.to_owned()));
            assert!(exists, "{} links to {link}", page.name());
        }
    }
    for page in &pages[1..] {
        assert!(pages[0].links.contains(&page.name().to_owned()), "{}", page.name());
    }
}

#[test]
fn every_option_is_documented() {
    let page = fs::read_to_string(repository().join("docs/command.md")).unwrap();
    for option in promises::options() {
        assert!(page.contains(&format!("`{option}`")), "{option}");
    }
}
