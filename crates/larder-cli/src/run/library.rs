//! Puts the library that this binary carries where the loader can read it.
//!
//! The file stays after the run, because processes that outlive it may still start others.

use std::env;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::ptr;

use super::check;

pub static BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/liblarder_malloc.so"));
const FILE_NAME: &str = concat!("liblarder_malloc-", env!("LARDER_LIBRARY_HASH"), ".so");

/// Above the descriptors that shell scripts pick, and below the usual limits.
const LOWEST_DESCRIPTOR: i32 = 200;

pub struct Library {
    path: PathBuf,
    /// Where no folder would do: a file in memory for the program to inherit, and the reasons.
    in_memory: Option<(OwnedFd, String)>,
}

impl Library {
    pub fn extract() -> io::Result<Self> {
        let mut reasons = String::new();
        for (base, folder) in candidate_folders() {
            match extract_to(&base, &folder) {
                Ok(path) => {
                    return Ok(Self {
                        path,
                        in_memory: None,
                    });
                }
                Err(error) => reasons += &format!("\n  {:?}: {error}", base.join(folder)),
            }
        }
        let fd = extract_to_memory()
            .map_err(|error| io::Error::other(format!("{reasons}\n  memory: {error}")))?;
        Ok(Self {
            path: format!("/proc/self/fd/{}", fd.as_raw_fd()).into(),
            in_memory: Some((fd, reasons)),
        })
    }

    pub fn warning(&self) -> Option<String> {
        let (_, reasons) = self.in_memory.as_ref()?;
        Some(format!(
            "no folder can hold the library, so it is passed as an open file; \
             children that are not handed it will use the system's allocator{reasons}"
        ))
    }

    /// The value for `LD_PRELOAD`. The first library to define `malloc` wins, so ours leads.
    pub fn preload_list(&self, existing: Option<OsString>) -> OsString {
        let mut list = self.path.clone().into_os_string();
        if let Some(existing) = existing.filter(|existing| !existing.is_empty()) {
            list.push(":");
            list.push(existing);
        }
        list
    }
}

/// Each is a folder that must exist, and a path to make inside it.
fn candidate_folders() -> Vec<(PathBuf, String)> {
    let per_user = format!("larder-{}", user());
    let named = [
        ("XDG_CACHE_HOME", "larder"),
        ("HOME", ".cache/larder"),
        ("XDG_RUNTIME_DIR", "larder"),
        ("TMPDIR", &per_user),
    ];
    let named = named.into_iter().filter_map(|(variable, folder)| {
        let base = PathBuf::from(env::var_os(variable)?);
        base.is_absolute().then(|| (base, folder.to_owned()))
    });
    let shared = ["/tmp", "/var/tmp", "/dev/shm"].map(|base| (base.into(), per_user.clone()));
    named.chain(shared).collect()
}

fn extract_to(base: &Path, inner: &str) -> io::Result<PathBuf> {
    // With no links left in it, the path that is checked is the path that is loaded.
    let mut folder = base.canonicalize()?;
    folder.ancestors().try_for_each(check_trusted)?;
    check_preloadable(&folder)?;
    for (depth, name) in inner.split('/').enumerate() {
        folder.push(name);
        // A user's `.cache` is private by convention. Our own folder is readable, for programs
        // that change user.
        let mode = if depth == inner.matches('/').count() {
            0o755
        } else {
            0o700
        };
        match DirBuilder::new().mode(mode).create(&folder) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => check_trusted(&folder)?,
        }
    }
    if is_shared(&folder.metadata()?) {
        return Err(io::Error::other("other users can write to it"));
    }

    let path = folder.join(FILE_NAME);
    if !is_intact(&path) {
        write_atomically(&path)?;
    }
    check_executable(&File::open(&path)?)?;
    Ok(path)
}

fn user() -> u32 {
    // SAFETY: no preconditions.
    unsafe { libc::geteuid() }
}

fn is_shared(status: &Metadata) -> bool {
    status.mode() & (libc::S_IWGRP | libc::S_IWOTH) != 0
}

/// Refuses a folder in which another user could swap something of ours for something of theirs.
fn check_trusted(folder: &Path) -> io::Result<()> {
    let status = folder.symlink_metadata()?;
    let fault = if !status.is_dir() {
        "is a link or a file"
    } else if status.uid() != 0 && status.uid() != user() {
        "belongs to another user"
    } else if is_shared(&status) && status.mode() & libc::S_ISVTX == 0 {
        "can be changed by other users"
    } else {
        return Ok(());
    };
    Err(io::Error::other(format!("{folder:?} {fault}")))
}

/// The loader splits `LD_PRELOAD` at spaces and colons and expands `$`, with no way to escape them.
fn check_preloadable(path: &Path) -> io::Result<()> {
    if path
        .as_os_str()
        .as_bytes()
        .iter()
        .any(|byte| b" :$".contains(byte))
    {
        return Err(io::Error::other(
            "LD_PRELOAD cannot hold a space, colon or dollar sign",
        ));
    }
    Ok(())
}

fn is_intact(path: &Path) -> bool {
    let plausible = path.symlink_metadata().is_ok_and(|status| {
        status.is_file()
            && status.uid() == user()
            && !is_shared(&status)
            && status.len() == BYTES.len() as u64
    });
    plausible && fs::read(path).is_ok_and(|bytes| bytes == BYTES)
}

/// Other runs may be loading or writing the same file just now.
fn write_atomically(path: &Path) -> io::Result<()> {
    let draft = path.with_extension(format!("{}.part", std::process::id()));
    let _ = fs::remove_file(&draft);
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&draft)?;
    let result = file
        .write_all(BYTES)
        .and_then(|()| file.set_permissions(Permissions::from_mode(0o444)))
        .and_then(|()| fs::rename(&draft, path));
    if result.is_err() {
        let _ = fs::remove_file(&draft);
    }
    result
}

/// Maps the file as the loader will, which a `noexec` mount or a security policy may forbid.
fn check_executable(file: &File) -> io::Result<()> {
    let access = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: the mapping is new, and is removed unused.
    unsafe {
        let code = libc::mmap(
            ptr::null_mut(),
            1,
            access,
            libc::MAP_PRIVATE,
            file.as_raw_fd(),
            0,
        );
        if code == libc::MAP_FAILED {
            let error = io::Error::last_os_error();
            return Err(io::Error::other(format!(
                "code cannot run from there (noexec?): {error}"
            )));
        }
        libc::munmap(code, 1);
    }
    Ok(())
}

fn extract_to_memory() -> io::Result<OwnedFd> {
    // SAFETY: the descriptor is new, and has no other owner.
    let mut file = unsafe {
        File::from_raw_fd(check(libc::memfd_create(
            c"liblarder_malloc.so".as_ptr(),
            libc::MFD_CLOEXEC,
        ))?)
    };
    file.write_all(BYTES)?;
    check_executable(&file)?;
    // SAFETY: as above. The copy stays open across `exec`.
    unsafe {
        let copy = check(libc::fcntl(
            file.as_raw_fd(),
            libc::F_DUPFD,
            LOWEST_DESCRIPTOR,
        ))?;
        Ok(OwnedFd::from_raw_fd(copy))
    }
}
