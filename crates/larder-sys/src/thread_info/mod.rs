//! What the system knows of threads: their names, their time and their page faults.
//!
//! Only [`id`] may be called under a seccomp filter. Names allocate, and may change `errno`.

#[cfg_attr(any(target_os = "linux", target_os = "android"), path = "linux.rs")]
#[cfg_attr(target_vendor = "apple", path = "apple.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[cfg_attr(not(any(larder_posix, windows)), path = "none.rs")]
mod native;
#[cfg(larder_posix)]
mod posix;

use std::time::Instant;

use crate::callback::Callback;
use crate::{Native, Os};
#[cfg(any(target_os = "linux", target_os = "android"))]
pub use native::all_names;
pub use native::{cpu_ns, default_name, events, id, name};
#[cfg(target_os = "linux")]
pub(crate) use native::{id_of, note_name};

/// Hears that the program has named the thread with this [`id`], on Linux with glibc. The name is
/// padded with zeros.
pub static NAMED: Callback<(u64, [u8; 16]), ()> = Callback::new();

/// Running totals. A figure that the system does not give is zero.
#[derive(Clone, Copy, Default)]
pub struct Events {
    /// The page faults of all threads.
    pub process_faults: u64,
    /// Those of the calling thread, how many of them read the disk, and all its time in the kernel.
    pub faults: u64,
    pub major_faults: u64,
    pub kernel_ns: u64,
    /// How often it has given up its core, and how often that was taken from it.
    pub sleeps: u64,
    pub preemptions: u64,
}

/// Only Linux lists them.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub fn all_names() -> Vec<String> {
    Vec::new()
}

/// The text before the first zero.
pub fn text_of(name: &[u8]) -> String {
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

/// Measures what the first write to a page costs at best.
pub fn page_fault_ns() -> Option<u64> {
    const PAGES: usize = 16;
    let (page, len) = (Native.page_size(), PAGES * Native.page_size());
    let round = |_| {
        let start = Native.reserve(len, page, 0)?;
        // SAFETY: the range is one new reservation, and is touched only if it is committed.
        unsafe {
            let time = Native.commit(start, len).then(|| {
                let began = Instant::now();
                (0..PAGES).for_each(|index| start.add(index * page).write_volatile(1));
                began.elapsed().as_nanos() as u64 / PAGES as u64
            });
            Native.release(start, len);
            time
        }
    };
    (0..3).filter_map(round).min()
}
