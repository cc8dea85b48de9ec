//! Resident memory, and storage that keeps a case's own bookkeeping out of it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static TABLE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// `len` values mapped straight from the OS for the life of the process, so that no subject
/// decides where they lie. The readings below leave them out: make tables before the peak.
pub fn table<T>(len: usize, mut make: impl FnMut(usize) -> T) -> &'static mut [T] {
    const { assert!(align_of::<T>() <= 4096) };
    let bytes = size_of::<T>().checked_mul(len).expect("table too large");
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping, placed by the kernel, disturbs nothing.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes.max(1), access, flags, -1, 0) };
    assert!(start != libc::MAP_FAILED, "cannot map {bytes} bytes");
    let start = start.cast::<T>();
    for index in 0..len {
        let value = make(index);
        // SAFETY: the mapping is page-aligned and has room for `len` values.
        unsafe { start.add(index).write(value) };
    }
    TABLE_BYTES.fetch_add(bytes, Relaxed);
    // SAFETY: every value is written, and the mapping is never unmapped or handed out again.
    unsafe { std::slice::from_raw_parts_mut(start, len) }
}

/// The process's resident MiB now, less its tables.
pub fn resident_mib() -> f64 {
    status_mib("VmRSS:")
}

/// The process's resident MiB at its peak, less its tables.
pub fn peak_resident_mib() -> f64 {
    status_mib("VmHWM:")
}

fn status_mib(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("reading /proc/self/status");
    let kib: f64 = status
        .lines()
        .find_map(|line| {
            line.strip_prefix(field)?
                .split_whitespace()
                .next()?
                .parse()
                .ok()
        })
        .unwrap_or_else(|| panic!("no {field} in /proc/self/status"));
    (kib - TABLE_BYTES.load(Relaxed) as f64 / 1024.0) / 1024.0
}
