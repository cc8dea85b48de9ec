//! Makes a static library that defines nothing but `larder_*`, from ELF objects.
//!
//! Rust's own archives also export the standard library, the global allocator and parts of libm.
//! Two of them in one program either clash or silently use each other's allocator.

use std::path::{Path, PathBuf};

use crate::platform::Platform;
use crate::{Result, tool};

/// Joins the archive's objects into one, so that the symbols between them can be local.
pub fn hide_internals(archive: &Path, platform: &Platform, work: &Path) -> Result<PathBuf> {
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
