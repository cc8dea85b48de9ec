//! Builds `liblarder_malloc.so` for the binary to carry, and sets `cfg(larder_run)` where it can.
//!
//! Stable Cargo cannot depend on another crate's shared library, so this runs Cargo on a small
//! generated workspace. Larder's crates come from beside this one where they are there: in a
//! checkout, a vendor folder, Cargo's download cache or its packaging folder. Otherwise they come
//! from the registry.

use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LIBRARY: &str = "larder-malloc";
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(larder_run)");
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" || env::var("CARGO_CFG_TARGET_ENV")? != "gnu" {
        return Ok(());
    }
    println!("cargo::rustc-cfg=larder_run");
    let here = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;

    // Clippy compiles its own copy of this script, and links no binary.
    let library = if cfg!(clippy) {
        Vec::new()
    } else {
        build_library(&here, &out, &target)?
    };
    let mut hasher = DefaultHasher::new();
    hasher.write(&library);
    println!(
        "cargo::rustc-env=LARDER_LIBRARY_HASH={:016x}",
        hasher.finish()
    );
    Ok(fs::write(out.join("liblarder_malloc.so"), library)?)
}

fn build_library(here: &Path, out: &Path, target: &str) -> Result<Vec<u8>> {
    let workspace = out.join("preload");
    write_workspace(here, &workspace)?;
    // Builds that run in turn can share the library's dependencies.
    let folder = env::var_os("LARDER_PRELOAD_BUILD_DIR");
    let folder = folder.map_or(workspace.join("target"), |folder| here.join(folder));
    let cargo = |subcommand: &str| {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo
            // Cargo looks for its configuration, such as a vendored source, from here upwards.
            .current_dir(here)
            .args([subcommand, "--target", target, "--manifest-path"])
            .arg(workspace.join("Cargo.toml"))
            // A build folder shared with the outer Cargo is locked by it.
            .env("CARGO_TARGET_DIR", &folder)
            .env("CARGO_BUILD_BUILD_DIR", &folder)
            .env_remove("CARGO_BUILD_DEP_INFO_BASEDIR")
            .env_remove("RUSTC_WORKSPACE_WRAPPER");
        cargo
    };

    // The outer `--offline` is not passed down, so use the network only when something is missing.
    let all_here = cargo("fetch").arg("--offline").output()?.status.success();
    let status = cargo("build")
        .args(["--profile", "preload", "--package", LIBRARY])
        .args(all_here.then_some("--offline"))
        .status()?;
    if !status.success() {
        return Err(format!("building {LIBRARY} failed ({status})").into());
    }

    let built = folder.join(target).join("preload");
    watch_sources(&fs::read_to_string(built.join("liblarder_malloc.d"))?);
    Ok(fs::read(built.join("liblarder_malloc.so"))?)
}

fn write_workspace(here: &Path, workspace: &Path) -> Result<()> {
    let mut dependency = format!("version = \"={VERSION}\"");
    let mut patches = String::new();
    for (name, folder) in crates_beside(here) {
        let path = toml_string(folder.to_str().ok_or("a crate's path is not UTF-8")?);
        watch(&folder.join("Cargo.toml"));
        if name == LIBRARY {
            dependency += &format!(", path = {path}");
        } else {
            patches += &format!("{name} = {{ path = {path} }}\n");
        }
    }

    // A package has its own lock file. In a checkout the crates name each other by path already.
    let mut lock = here.join("Cargo.lock");
    if !here.join("Cargo.toml.orig").exists() && !lock.exists() {
        lock = here.join("../../Cargo.lock");
        patches.clear();
        watch(&here.join("../../Cargo.toml"));
    }
    watch(&lock);

    // Even a debug build runs whole games, which an unoptimised `malloc` would slow too much.
    let optimisation = match env::var("OPT_LEVEL")?.as_str() {
        "0" => "opt-level = 1\nlto = \"off\"",
        _ => "opt-level = 3\nlto = \"fat\"\ncodegen-units = 1",
    };

    // `bad_alloc` unwinds through the library, so it cannot use `panic = "abort"`.
    let manifest = format!(
        r#"
[package]
name = "preload"
edition = "2024"
[lib]
path = "empty.rs"
[workspace]
[dependencies]
{LIBRARY} = {{ {dependency} }}
[patch.crates-io]
{patches}
[profile.preload]
inherits = "release"
{optimisation}
panic = "unwind"
strip = "debuginfo"
"#
    );
    fs::create_dir_all(workspace)?;
    fs::write(workspace.join("Cargo.toml"), manifest)?;
    fs::write(workspace.join("empty.rs"), "")?;
    if let Ok(versions) = fs::read(lock) {
        fs::write(workspace.join("Cargo.lock"), versions)?;
    }
    Ok(())
}

/// Larder's crates in this one's parent folder, by name. They are named as this one is: all with
/// the version, or all without.
fn crates_beside(here: &Path) -> Vec<(String, PathBuf)> {
    let file_name = |path: &Path| Some(path.file_name()?.to_str()?.to_owned());
    let own_name = file_name(here).unwrap_or_default();
    let suffix = own_name.strip_prefix(env!("CARGO_PKG_NAME")).unwrap_or("");
    let folders = here.parent().and_then(|parent| parent.read_dir().ok());
    let entries = folders.into_iter().flatten().flatten();
    entries
        .filter_map(|entry| {
            let folder = entry.path();
            let name = file_name(&folder)?.strip_suffix(suffix)?.to_owned();
            let ours = name == "larder" || name.starts_with("larder-");
            (ours && same_owner(here, &folder) && is_package(&folder, &name))
                .then_some((name, folder))
        })
        .collect()
}

fn is_package(folder: &Path, name: &str) -> bool {
    let line = format!("name = \"{name}\"");
    fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|text| text.lines().any(|l| l == line))
}

/// A package unpacked in a shared folder must not build its neighbours' code.
#[cfg(unix)]
fn same_owner(a: &Path, b: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let owner = |path: &Path| path.symlink_metadata().map(|status| status.uid()).ok();
    owner(a) == owner(b)
}

#[cfg(not(unix))]
fn same_owner(_: &Path, _: &Path) -> bool {
    true
}

fn toml_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Watches every input in a Makefile rule, where a space in a path is escaped.
fn watch_sources(rule: &str) {
    for path in rule.replace("\\ ", "\0").trim_end().split(' ').skip(1) {
        watch(Path::new(&path.replace('\0', " ")));
    }
}

fn watch(path: &Path) {
    // Cargo takes a missing file for one that always changes.
    if path.exists() {
        println!("cargo::rerun-if-changed={}", path.display());
    }
}
