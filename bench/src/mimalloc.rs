//! mimalloc 3 with its own overrides, from the sources that the Rust workers' copy comes from.

use crate::builder::{sources_of, target_dir};
use crate::runner::output_of;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::{fs, process::Command};

/// Its release configuration.
const FLAGS: &str = "-O3 -pthread -fvisibility=hidden -ftls-model=initial-exec -fno-builtin-malloc \
    -DNDEBUG -DMI_DEBUG=0 -DMI_MALLOC_OVERRIDE=1";

pub fn shared_library_path() -> PathBuf {
    target_dir().join("libmimalloc3.so")
}

pub fn build_shared_library() -> Result<()> {
    let flags = "-shared -fPIC -DMI_SHARED_LIB=1 -DMI_SHARED_LIB_EXPORT=1";
    compile(flags, &shared_library_path())
}

/// The single object of its static override, where `operator new` is another name of `mi_new`.
pub fn static_override() -> Result<PathBuf> {
    let object = target_dir().join("mimalloc3.o");
    compile("-c -DMI_STATIC_LIB=1", &object)?;
    Ok(object)
}

/// Does nothing if the output was made by the same command.
fn compile(flags: &str, output: &Path) -> Result<()> {
    let sources = sources_of("libmimalloc-sys")?.join("mimalloc");
    let mut compile = Command::new("cc");
    compile
        .args(FLAGS.split_whitespace().chain(flags.split_whitespace()))
        .arg("-I")
        .arg(sources.join("include"))
        .arg(sources.join("src/static.c"))
        .arg("-o")
        .arg(output);

    let (stamp, recipe) = (output.with_extension("command"), format!("{compile:?}"));
    if !output.exists() || !fs::read_to_string(&stamp).is_ok_and(|last| last == recipe) {
        eprintln!("Compiling {}", output.display());
        fs::create_dir_all(target_dir())?;
        output_of(&mut compile)?;
        fs::write(stamp, recipe)?;
    }
    Ok(())
}
