//! Builds the C++ workers, whose sources are in cxx/.

use crate::builder::{cargo_build, repository, target_dir};
use crate::runner::output_of;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::{fs, process::Command};

const FLAGS: &str = "-std=c++17 -O2 -DNDEBUG -pthread -Wall -Wextra";

pub fn worker_path(name: &str) -> PathBuf {
    target_dir().join("cxx").join(name)
}

/// Builds the static library as an installation does, so that one build serves both.
pub fn larder_library() -> Result<PathBuf> {
    cargo_build(repository(), "larder-c", "release")?;
    Ok(repository().join("target/release/liblarder_c.a"))
}

/// Compiles files of cxx/, each by itself, and links them with an allocator's object or archive.
pub fn worker(name: &str, sources: &[&str], allocator: &Path) -> Result<()> {
    compile(name, sources, Some(allocator))
}

/// A worker that takes its allocator from the system, or from `LD_PRELOAD`.
pub fn plain_worker(name: &str, sources: &[&str]) -> Result<()> {
    compile(name, sources, None)
}

fn compile(name: &str, sources: &[&str], allocator: Option<&Path>) -> Result<()> {
    let (folder, worker) = (repository().join("bench/cxx"), worker_path(name));
    eprintln!("Compiling {}", worker.display());
    fs::create_dir_all(target_dir().join("cxx"))?;
    let mut compile = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()));
    compile
        .args(FLAGS.split_whitespace())
        .arg("-I")
        .arg(repository().join("crates/larder-c/include"))
        .arg("-I")
        .arg(&folder)
        .args(sources.iter().map(|source| folder.join(source)))
        .args(allocator)
        .args(["-Wl,--gc-sections", "-ldl", "-lm", "-o"])
        .arg(worker);
    output_of(&mut compile).map(drop)
}
