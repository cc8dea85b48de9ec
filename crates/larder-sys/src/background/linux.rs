//! Background threads on Linux and Android.

use std::cell::Cell;
use std::ffi::CStr;
use std::fs;
use std::fs::File;
use std::io::{Read, Seek};

pub use super::pthread::Thread;

pub(super) fn name_this_thread(name: &CStr) {
    // SAFETY: the name is a C string.
    unsafe { libc::pthread_setname_np(libc::pthread_self(), name.as_ptr()) };
}

/// Gives the calling thread an empty descriptor table of its own. Before Linux 5.9 this fails, and
/// the program's table then holds a descriptor of ours for the moment that each write takes.
#[cfg(target_os = "linux")]
pub fn leave_descriptor_table() -> bool {
    // SAFETY: with this flag, only the calling thread's copies of the descriptors are closed.
    let has_left = unsafe {
        libc::syscall(
            libc::SYS_close_range,
            0,
            u32::MAX,
            libc::CLOSE_RANGE_UNSHARE,
        ) == 0
    };
    if has_left {
        let open = |path| Some(&*Box::leak(Box::new(File::open(path).ok()?)));
        KEPT.set(STATUSES.map(open));
    }
    has_left
}

/// The process's own has no figures of memory once its main thread has ended.
const STATUSES: [&str; 2] = ["/proc/self/status", "/proc/thread-self/status"];
const OF_PROCESS: usize = 0;
const OF_THREAD: usize = 1;

thread_local! {
    /// Those files, kept open since `chroot` hides them. They close with the thread's descriptor table.
    static KEPT: Cell<[Option<&'static File>; 2]> = const { Cell::new([None; 2]) };
}

fn read_status(which: usize) -> Option<String> {
    let mut bytes = Vec::new();
    match KEPT.get()[which] {
        Some(mut file) => file.rewind().and_then(|()| file.read_to_end(&mut bytes)),
        None => File::open(STATUSES[which]).and_then(|mut file| file.read_to_end(&mut bytes)),
    }
    .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether the main thread has called `pthread_exit`, and no more than `count` threads still run.
/// `None` means that the system does not say.
#[cfg(target_os = "linux")]
pub fn only_left(count: u64) -> Option<bool> {
    let status = read_status(OF_PROCESS)?;
    let field = |name| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .map(str::trim)
    };
    // The main thread stays in the count, as a zombie.
    Some(field("State:")?.starts_with('Z') && field("Threads:")?.parse() == Ok(count + 1))
}

/// The process's own files are empty once its main thread has ended.
fn read_own(name: &str) -> String {
    let bytes = fs::read(format!("/proc/thread-self/{name}"))
        .or_else(|_| fs::read(format!("/proc/self/{name}")));
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

pub fn command() -> Vec<String> {
    read_own("cmdline")
        .split_terminator('\0')
        .map(str::to_owned)
        .collect()
}

pub fn memory() -> super::Memory {
    let status = (read_status(OF_THREAD).or_else(|| read_status(OF_PROCESS))).unwrap_or_default();
    let bytes = |name| {
        let figure = status.lines().find_map(|line| line.strip_prefix(name))?;
        Some(figure.split_whitespace().next()?.parse::<u64>().ok()? << 10)
    };
    super::Memory {
        resident: bytes("VmRSS:").unwrap_or(0),
        anonymous: bytes("RssAnon:").unwrap_or(0),
        peak_resident: bytes("VmHWM:").unwrap_or(0),
    }
}
