//! Builds the libraries that tests compile programs against, which `cargo test` does not provide.

use std::path::{Path, PathBuf};
use std::process::Command;

/// Builds the packages' libraries, and returns the folder that holds them. `tmp` is the test's
/// `CARGO_TARGET_TMPDIR`.
pub fn build_libraries(packages: &[&str], tmp: &Path) -> PathBuf {
    reuse_workspace(tmp).unwrap_or_else(|| {
        let packages = packages.iter().map(|name| format!("--package={name}"));
        build(packages, &tmp.join("larder-c"))
    })
}

/// Under `cargo test --workspace`, adds the few missing libraries to that build. A test of one
/// package must not wait for all the others, so it gets `None`.
pub(crate) fn reuse_workspace(tmp: &Path) -> Option<PathBuf> {
    // Naming any test gives each crate the features that it has there, so none is compiled again.
    let all = ["--workspace", "--lib", "--test=planted_faults"].map(String::from);
    let target = tmp.parent().filter(|_| cfg!(feature = "whole-workspace"))?;
    Some(build(all, target))
}

fn build(selection: impl IntoIterator<Item = String>, target: &Path) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--offline"]).args(selection);
    succeed(cargo.arg("--target-dir").arg(target));
    target.join("debug")
}

#[track_caller]
pub(crate) fn succeed(cargo: &mut Command) {
    let build = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output();
    let build = build.expect("cargo starts");
    let errors = String::from_utf8_lossy(&build.stderr);
    assert!(build.status.success(), "{errors}");
}
