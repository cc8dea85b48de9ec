//! The manual's links lead somewhere, and none of its Rust examples goes untested.

use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// `larder-egui` and `larder-bevy` test these, so that the other pages need neither library.
const TESTED_ELSEWHERE: [&str; 2] = ["docs/panel.md", "docs/bevy.md"];

/// The Markdown files at the top of the repository and one folder down, relative to it.
fn pages() -> Vec<PathBuf> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let top = entries(Path::new(ROOT)).map(|entry| entry.path());
    let pages: Vec<_> = top
        .filter(|path| !path.ends_with("shared"))
        .flat_map(|path| entries(&path).map(|entry| entry.path()).chain([path]))
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| path.strip_prefix(ROOT).unwrap().to_owned())
        .collect();
    assert!(pages.contains(&"docs/heap.md".into()));
    pages
}

fn read(page: &Path) -> String {
    fs::read_to_string(Path::new(ROOT).join(page)).unwrap()
}

/// The lines outside fenced code.
fn prose(text: &str) -> impl Iterator<Item = &str> {
    text.split("```").step_by(2).flat_map(str::lines)
}

fn links(text: &str) -> impl Iterator<Item = &str> {
    let targets = prose(text).flat_map(|line| line.split("](").skip(1));
    targets.filter_map(|rest| Some(rest.split_once(')')?.0))
}

/// The headings' anchors, as GitHub makes them.
fn anchors(text: &str) -> impl Iterator<Item = String> {
    let headings = prose(text).filter(|line| line.starts_with('#'));
    headings.map(|heading| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        let is_kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
        words.replace(' ', "-").chars().filter(is_kept).collect()
    })
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_owned(),
        _ => page.parent().unwrap().join(file),
    };
    Path::new(ROOT).join(&target).exists()
        && (anchor.is_empty() || anchors(&read(&target)).any(|name| name == anchor))
}

#[test]
fn links_resolve() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = read(&page);
        let local = links(&text).filter(|link| !link.contains("://"));
        let dead = local.filter(|link| !resolves(&page, link));
        broken.extend(dead.map(|link| format!("{}: {link}", page.display())));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let text = "[a](heap.md#frames-without-a-page-fault), [b](heap.md#steady) and [c](heaps.md)";
    let verdicts = links(text).map(|link| resolves(Path::new("docs/zone.md"), link));
    assert_eq!(Vec::from_iter(verdicts), [true, false, false]);
}

#[test]
fn every_rust_example_is_tested() {
    for page in pages() {
        let text = read(&page);
        let mut tested = larder_docs::PAGES.iter().chain(&TESTED_ELSEWHERE);
        let is_tested = tested.any(|name| page == Path::new(name));
        for fence in text.lines().filter(|line| line.contains("```rust")) {
            assert!(is_tested, "{page:?} is not listed in larder-docs");
            assert!(!fence.contains("ignore"), "{page:?} skips an example");
        }
    }
}
