//! The shared libraries that are preloaded.

use crate::builder::{cargo_build, repository};
use crate::overrides::{PEERS, Peer};
use crate::results::LARDER;
use crate::runner::isolated;
use anyhow::{Context, Result, ensure};
use std::process::Command;

fn compiled(subject: &str) -> Option<&'static Peer> {
    PEERS.iter().find(|peer| peer.name == subject)
}

pub fn build(subject: &str) -> Result<()> {
    if subject == LARDER {
        cargo_build(repository(), "larder-malloc", "release")?;
    }
    compiled(subject).map(Peer::build_library).transpose()?;
    preload(subject).map(drop)
}

/// The subject's `LD_PRELOAD`, checked to work; `None` for glibc.
pub fn preload(subject: &str) -> Result<Option<String>> {
    let library = match subject {
        LARDER => repository()
            .join("target/release/liblarder_malloc.so")
            .display()
            .to_string(),
        "mimalloc2" => "libmimalloc.so.2".into(),
        "jemalloc" => "libjemalloc.so.2".into(),
        "tcmalloc" => "libtcmalloc_minimal.so.4".into(),
        "glibc" => return Ok(None),
        _ => {
            let peer = compiled(subject).context("no library is known for it")?;
            peer.library().display().to_string()
        }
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
