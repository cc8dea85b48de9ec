//! The peers with their own overrides of `malloc` and `new`, from the sources that the Rust
//! workers' copies come from. The flags are those of each one's release configuration.

use crate::builder::{sources_of, target_dir};
use crate::runner::output_of;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::{fs, process::Command};

pub struct Peer {
    pub name: &'static str,
    /// The crate that carries its sources, and their folder in that crate.
    package: &'static str,
    folder: &'static str,
    /// Run in that folder.
    command: &'static str,
    /// What a shared library adds to the command.
    shared: &'static str,
}

const FLAGS: &str = "-O3 -DNDEBUG -pthread -fvisibility=hidden -ftls-model=initial-exec";

const MIMALLOC: Peer = Peer {
    name: "mimalloc",
    package: "libmimalloc-sys",
    folder: "mimalloc",
    command: "cc -fno-builtin-malloc -DMI_DEBUG=0 -DMI_MALLOC_OVERRIDE=1 -Iinclude src/static.c",
    shared: "-DMI_SHARED_LIB=1 -DMI_SHARED_LIB_EXPORT=1",
};

pub const PEERS: [Peer; 3] = [
    MIMALLOC,
    Peer {
        name: "snmalloc",
        package: "snmalloc-sys",
        folder: "upstream/src",
        command: concat!(
            "c++ -std=c++20 -flto -I. -static-libstdc++ -DSNMALLOC_USE_CXX11_THREAD_ATEXIT_DIRECT ",
            "-DSNMALLOC_USE_WAIT_ON_ADDRESS=1 -DSNMALLOC_HAS_LINUX_FUTEX_H -DSNMALLOC_PLATFORM_HAS_GETENTROPY ",
            "-DSNMALLOC_CHECK_LOADS=false -DSNMALLOC_PAGEID=false ",
            "-DSNMALLOC_EXPORT=__attribute__((visibility(\"default\"))) ",
            "snmalloc/override/malloc.cc snmalloc/override/new.cc",
        ),
        shared: if cfg!(target_arch = "x86_64") {
            "-mcx16 -mprfchw"
        } else {
            ""
        },
    },
    Peer {
        name: "rpmalloc",
        package: "rpmalloc-sys",
        folder: "rpmalloc/rpmalloc",
        command: "cc -D_GNU_SOURCE -DENABLE_PRELOAD=1 -DENABLE_OVERRIDE=1 rpmalloc.c",
        shared: "-ldl",
    },
];

impl Peer {
    pub fn library(&self) -> PathBuf {
        target_dir().join(format!("lib{}-override.so", self.name))
    }

    pub fn build_library(&self) -> Result<()> {
        self.compile(&format!("-shared -fPIC {}", self.shared), &self.library())
    }

    /// Does nothing if the output was made by the same command.
    fn compile(&self, flags: &str, output: &Path) -> Result<()> {
        let line = [self.command, FLAGS, flags].join(" ");
        let words: Vec<_> = line.split_whitespace().collect();
        let mut compile = Command::new(words[0]);
        compile.args(&words[1..]).arg("-o").arg(output);
        compile.current_dir(sources_of(self.package)?.join(self.folder));

        let (stamp, recipe) = (output.with_extension("command"), format!("{compile:?}"));
        if !output.exists() || !fs::read_to_string(&stamp).is_ok_and(|last| last == recipe) {
            eprintln!("Compiling {}", output.display());
            fs::create_dir_all(target_dir())?;
            output_of(&mut compile)?;
            fs::write(stamp, recipe)?;
        }
        Ok(())
    }
}

/// The single object of mimalloc's static override, where `operator new` is another name of `mi_new`.
pub fn static_mimalloc() -> Result<PathBuf> {
    let object = target_dir().join("mimalloc3.o");
    MIMALLOC.compile("-c -DMI_STATIC_LIB=1", &object)?;
    Ok(object)
}
