//! Builds workers and says where they are.

use crate::{options::Options, runner::output_of};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn repository() -> &'static Path {
    let bench = Path::new(env!("CARGO_MANIFEST_DIR"));
    bench.parent().expect("bench/ lies in the repository")
}

/// Where everything that the benchmark builds for itself goes.
pub fn target_dir() -> PathBuf {
    repository().join("bench/target")
}

fn profile(options: &Options) -> &'static str {
    if options.no_lto { "release" } else { "lto" }
}

pub fn worker_path(package: &str, options: &Options) -> PathBuf {
    target_dir().join(profile(options)).join(package)
}

/// Builds one package at a time: in company its dependencies' features, and so their builds, would vary.
pub fn worker(package: &str, options: &Options) -> Result<()> {
    cargo_build(&repository().join("bench"), package, profile(options))
}

/// Builds a package into the `target` folder of its workspace.
pub fn cargo_build(workspace: &Path, package: &str, profile: &str) -> Result<()> {
    let status = cargo(workspace)
        .args([
            "build",
            "--target-dir",
            "target",
            "--profile",
            profile,
            "--package",
            package,
        ])
        .status()
        .context("cannot start cargo")?;
    ensure!(status.success(), "cannot build {package}");
    Ok(())
}

/// The folder that holds a dependency's sources; its name carries the version.
pub fn sources_of(package: &str) -> Result<PathBuf> {
    let bench = repository().join("bench");
    let metadata = output_of(cargo(&bench).args([
        "metadata",
        "--format-version=1",
        "--filter-platform=host-tuple",
    ]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    packages
        .find(|entry| entry["name"] == package)
        .and_then(|entry| Path::new(entry["manifest_path"].as_str()?).parent())
        .map(Path::to_owned)
        .with_context(|| format!("{package} is not among the benchmark's dependencies"))
}

fn cargo(workspace: &Path) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(workspace);
    command
}
