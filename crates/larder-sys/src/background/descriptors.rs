//! Carries the descriptors of a thread that has a table of its own over to its successor.
//!
//! The table ends with its thread, and so do the files under `/proc/thread-self`. So each file is
//! opened again by its path, under the number that it had.

use std::ffi::c_int;
use std::fs::{self, File};
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};

const OWN: &str = "/proc/thread-self";

struct Descriptor {
    number: c_int,
    path: PathBuf,
    flags: c_int,
}

pub struct Descriptors(Vec<Descriptor>);

impl Descriptors {
    /// Those of the calling thread.
    pub fn list() -> Option<Self> {
        let own = fs::canonicalize(OWN).ok()?;
        let entries = fs::read_dir(own.join("fd")).ok()?.flatten();
        let names = Vec::from_iter(entries.map(|entry| entry.file_name()));
        // The one that listed them has been closed by now, and so is left out.
        let describe = |name: std::ffi::OsString| {
            let number = name.to_str()?.parse().ok()?;
            let path = fs::read_link(own.join("fd").join(name)).ok()?;
            let rest = path.strip_prefix(&own).map(|it| Path::new(OWN).join(it));
            Some(Descriptor {
                number,
                path: rest.unwrap_or(path),
                // SAFETY: it only reads the descriptor's flags.
                flags: unsafe { libc::fcntl(number, libc::F_GETFL) },
            })
        };
        Some(Self(names.into_iter().filter_map(describe).collect()))
    }

    /// Gives the calling thread a table of its own with these files, and says whether it could.
    /// Otherwise their numbers must not be used, nor closed.
    pub fn reopen(&self) -> bool {
        let reopen = |old: &Descriptor| {
            let writes = old.flags & libc::O_ACCMODE != libc::O_RDONLY;
            let appends = old.flags & libc::O_APPEND != 0;
            let mut options = File::options();
            let file = (options.read(true).write(writes).append(appends)).open(&old.path);
            let new = file.ok()?.into_raw_fd();
            // SAFETY: the table is this thread's alone, and the number is meant for this file.
            let renumber = || unsafe {
                libc::dup3(new, old.number, libc::O_CLOEXEC) != -1 && libc::close(new) == 0
            };
            (new == old.number || renumber()).then_some(())
        };
        super::leave_descriptor_table() && self.0.iter().all(|old| reopen(old).is_some())
    }
}
