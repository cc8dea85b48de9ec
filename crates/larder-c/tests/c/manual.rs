//! The manual's C and C++ examples. Each is a whole program, which must build without warnings and
//! succeed. Words after the fence's language change that:
//!
//! - `fragment`: it has no `main`, and is only compiled.
//! - `static`: it links the static library.
//! - `fails`: it must end in failure.
//! - `needs:PACKAGE`: it uses this pkg-config package, or with `needs:-lNAME` this library.
//! - `LARDER_NAME=VALUE`: it runs with this variable.

use std::fs;
use std::path::Path;

use crate::platform::is_windows;
use crate::support::{Link, command, compile, libraries, package_flags, succeed};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

struct Example {
    file_name: String,
    words: Vec<String>,
    source: String,
}

fn examples_in(page: &Path) -> Vec<Example> {
    let (stem, text) = (page.file_stem().unwrap(), fs::read_to_string(page).unwrap());
    let mut lines = text.lines().zip(1..);
    let mut examples = Vec::new();
    while let Some((line, number)) = lines.next() {
        let Some(fence) = line.trim_start().strip_prefix("```") else {
            continue;
        };
        let body = lines.by_ref().map(|(line, _)| line);
        let body: Vec<_> = body.take_while(|line| line.trim() != "```").collect();
        let mut words = fence.split([' ', ',']).filter(|word| !word.is_empty());
        if let Some(language @ ("c" | "cpp")) = words.next() {
            examples.push(Example {
                file_name: format!("{}_{number}.{language}", stem.display()),
                words: words.map(String::from).collect(),
                // The compiler's messages then point into the page.
                source: format!("#line {} {page:?}\n{}\n", number + 1, body.join("\n")),
            });
        }
    }
    examples
}

impl Example {
    fn needs_packages(&self) -> bool {
        self.words.iter().any(|word| word.starts_with("needs:"))
    }

    fn check(&self) {
        // Only Linux lets `malloc` be replaced or tuned.
        let headers = ["<larder/replace.h>", "<malloc.h>"];
        if is_windows() && headers.iter().any(|header| self.source.contains(header)) {
            return;
        }
        let (mut link, mut is_fragment, mut fails) = (Link::Shared, false, false);
        let (mut flags, mut variables) = (Vec::new(), Vec::new());
        for word in &self.words {
            match (word.as_str(), word.split_once(['=', ':'])) {
                ("fragment", _) => is_fragment = true,
                ("static", _) => link = Link::Static,
                ("fails", _) => fails = true,
                (_, Some(("needs", library))) if library.starts_with("-l") => {
                    flags.push(library.into());
                }
                (_, Some(("needs", package))) => flags.extend(package_flags(package)),
                (_, Some(variable)) if word.starts_with("LARDER_") => variables.push(variable),
                _ => panic!("{}: {word:?} means nothing on a fence", self.file_name),
            }
        }
        if is_fragment {
            flags.extend(["-shared", "-fPIC", "-Wno-unused"].map(String::from));
        }

        let source = libraries().join("manual").join(&self.file_name);
        fs::create_dir_all(source.parent().unwrap()).unwrap();
        fs::write(&source, &self.source).unwrap();
        let flags: Vec<_> = flags.iter().map(String::as_str).collect();
        let mut program = command(&compile(source.to_str().unwrap(), link, &flags));
        program.envs(variables);
        if fails {
            let status = program.output().unwrap().status;
            assert!(!status.success(), "{} did not fail", self.file_name);
        } else if !is_fragment {
            succeed(&mut program);
        }
    }
}

fn check_examples(is_wanted: fn(&Example) -> bool) {
    let pages = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let examples: Vec<_> = (pages.map(|entry| entry.unwrap().path()))
        .chain([Path::new(ROOT).join("README.md")])
        .filter(|page| page.extension().is_some_and(|extension| extension == "md"))
        .flat_map(|page| examples_in(&page))
        .filter(is_wanted)
        .collect();
    assert!(!examples.is_empty());
    examples.iter().for_each(Example::check);
}

#[test]
#[ignore = "needs several seconds"]
fn the_examples_work() {
    check_examples(|example| !example.needs_packages());
}

#[test]
#[ignore = "needs pkg-config, and the development files of zlib, Lua 5.4, SDL2, Dear ImGui and Boost.Context"]
fn the_examples_with_other_libraries_work() {
    check_examples(Example::needs_packages);
}
