//! The shared libraries that the `programs` suite preloads.

use crate::builder::{cargo_build, repository, sources_of, target_dir};
use crate::results::LARDER;
use crate::runner::{isolated, output_of};
use anyhow::{Context, Result, bail, ensure};
use std::{fs, path::PathBuf, process::Command};

/// The release configuration of mimalloc's shared library, with its malloc override.
const MIMALLOC_FLAGS: &str = "-O3 -shared -fPIC -pthread -fvisibility=hidden -ftls-model=initial-exec \
    -fno-builtin-malloc -DNDEBUG -DMI_DEBUG=0 -DMI_MALLOC_OVERRIDE=1 -DMI_SHARED_LIB=1 -DMI_SHARED_LIB_EXPORT=1";

pub fn build(subject: &str) -> Result<()> {
    match subject {
        LARDER => cargo_build(repository(), "larder-malloc", "release")?,
        "mimalloc" => build_mimalloc()?,
        _ => {}
    }
    preload(subject).map(drop)
}

/// The subject's `LD_PRELOAD`, checked to work; `None` for glibc.
pub fn preload(subject: &str) -> Result<Option<String>> {
    let library = match subject {
        LARDER => repository()
            .join("target/release/liblarder_malloc.so")
            .display()
            .to_string(),
        "mimalloc" => mimalloc_path().display().to_string(),
        "mimalloc2" => "libmimalloc.so.2".into(),
        "jemalloc" => "libjemalloc.so.2".into(),
        "tcmalloc" => "libtcmalloc_minimal.so.4".into(),
        "glibc" => return Ok(None),
        _ => bail!("no library is known for {subject}"),
    };
    ensure!(
        replaces_malloc(&library)?,
        "preloading {library} does not replace malloc: build it, or install workloads/packages"
    );
    Ok(Some(library))
}

/// Asks the loader, which skips a library that it cannot load: glibc would be timed under another name.
fn replaces_malloc(library: &str) -> Result<bool> {
    let probe = isolated(&mut Command::new("ls"))
        .args(["-d", "/"])
        .envs([("LD_PRELOAD", library), ("LD_DEBUG", "bindings")])
        .output()
        .context("cannot start ls")?;
    Ok(String::from_utf8_lossy(&probe.stderr)
        .lines()
        .filter_map(|line| line.split_once("] to "))
        .any(|(_, provider)| provider.contains(library) && provider.contains("`malloc'")))
}

fn mimalloc_path() -> PathBuf {
    target_dir().join("libmimalloc3.so")
}

/// Compiles the sources that the `heap` suite's mimalloc comes from, unless that is already done.
fn build_mimalloc() -> Result<()> {
    let sources = sources_of("libmimalloc-sys")?.join("mimalloc");
    let library = mimalloc_path();
    let mut compile = Command::new("cc");
    compile.args(MIMALLOC_FLAGS.split_whitespace());
    compile
        .arg("-I")
        .arg(sources.join("include"))
        .arg(sources.join("src/static.c"));
    compile.arg("-o").arg(&library);

    let (stamp, recipe) = (library.with_extension("command"), format!("{compile:?}"));
    if !library.exists() || !fs::read_to_string(&stamp).is_ok_and(|last| last == recipe) {
        eprintln!("Compiling {}", library.display());
        fs::create_dir_all(target_dir())?;
        output_of(&mut compile)?;
        fs::write(stamp, recipe)?;
    }
    Ok(())
}
