//! Makes a static library that defines nothing but `larder_*`, from ELF objects.
//!
//! Rust's own archives also export the standard library, the global allocator and parts of libm.
//! Two of them in one program either clash or silently use each other's allocator.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::platform::Platform;
use crate::{Result, tool};

/// The result is kept beside Cargo's archive, with that one's time, since CMake asks in every build.
pub fn hide_internals(archive: &Path, platform: &Platform) -> Result<PathBuf> {
    let kept = archive.with_file_name("liblarder-joined.a");
    let cannot = |error: io::Error| format!("cannot make `{}`: {error}", kept.display());
    let time_of = |path: &Path| fs::metadata(path)?.modified();
    let built = time_of(archive).map_err(cannot)?;
    if time_of(&kept).ok() != Some(built) {
        let work = tempfile::tempdir_in(archive.with_file_name("")).map_err(cannot)?;
        let joined = join(archive, platform, work.path())?;
        let keep = || {
            File::options()
                .write(true)
                .open(&joined)?
                .set_modified(built)?;
            fs::rename(&joined, &kept)
        };
        keep().map_err(cannot)?;
    }
    Ok(kept)
}

/// Joins the archive's objects into one, so that the symbols between them can be local.
fn join(archive: &Path, platform: &Platform, work: &Path) -> Result<PathBuf> {
    let (object, result) = (work.join("larder.o"), work.join("larder.a"));
    let [mut ld, mut objcopy, mut ar] = ["ld", "objcopy", "ar"].map(|name| platform.binutil(name));
    // A section group that stayed could be discarded in favour of the other library's.
    ld.args(["-r", "--force-group-allocation", "--whole-archive"])
        .arg(archive)
        .arg("-o")
        .arg(&object);
    // Joined bitcode is no longer valid, and binutils' LLVM plugin would try to read it.
    objcopy
        .args(["--wildcard", "--keep-global-symbol=larder_*"])
        .args(["--remove-section=.llvmbc", "--remove-section=.llvmcmd"])
        .args(["--remove-section=.llvm_addrsig"])
        .arg(&object);
    ar.arg("crsD").arg(&result).arg(&object);
    for step in [&mut ld, &mut objcopy, &mut ar] {
        tool::run(step).map_err(|error| {
            format!(
                "{error}. The static library needs the target's GNU binutils: \
                 install them, or name them in LD, OBJCOPY and AR"
            )
        })?;
    }
    Ok(result)
}
