//! glibc's calls for tuning and inspecting its heap, which here act on Larder's.

use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use larder_heap::KeepPolicy;
use larder_heap::thread::CENTRAL;

use crate::{backend, region};

/// glibc refuses a higher threshold. Larder gives no block this small a mapping of its own.
const MOST_MMAP_THRESHOLD: c_int = 32 << 20;
/// With mappings turned off, a trim threshold of this much keeps those of huge blocks too.
const KEEPS_HUGE_BLOCKS: usize = 1 << 30;

static TRIM_THRESHOLD: AtomicUsize = AtomicUsize::new(0);
static TOP_PAD: AtomicUsize = AtomicUsize::new(0);
static MAY_MAP: AtomicBool = AtomicBool::new(true);

#[unsafe(no_mangle)]
extern "C" fn mallopt(option: c_int, value: c_int) -> c_int {
    // As in glibc, a negative size is a very large one.
    let size = usize::try_from(value).unwrap_or(usize::MAX);
    match option {
        libc::M_TRIM_THRESHOLD => TRIM_THRESHOLD.store(size, Relaxed),
        libc::M_TOP_PAD => TOP_PAD.store(size, Relaxed),
        libc::M_MMAP_MAX => MAY_MAP.store(value > 0, Relaxed),
        libc::M_MMAP_THRESHOLD => return (0..=MOST_MMAP_THRESHOLD).contains(&value).into(),
        // These tune parts that Larder does not have, and change nothing that a program could see.
        libc::M_MXFAST | libc::M_ARENA_MAX | libc::M_ARENA_TEST | libc::M_CHECK_ACTION => return 1,
        libc::M_PERTURB => return (value == 0).into(),
        _ => return 0,
    }
    let free_bytes = TRIM_THRESHOLD.load(Relaxed).max(TOP_PAD.load(Relaxed));
    CENTRAL.set_keep_policy(KeepPolicy {
        free_bytes,
        huge_mappings: !MAY_MAP.load(Relaxed) && free_bytes >= KEEPS_HUGE_BLOCKS,
    });
    1
}

#[unsafe(no_mangle)]
extern "C" fn __libc_mallopt(option: c_int, value: c_int) -> c_int {
    mallopt(option, value)
}

/// The fields of glibc's `struct mallinfo` and `struct mallinfo2`.
#[derive(Default)]
#[repr(C)]
struct Info<T> {
    arena: T,
    /// `ordblks`, `smblks` and `hblks` count glibc's own chunks.
    counts: [T; 3],
    hblkhd: T,
    usmblks: T,
    fsmblks: T,
    uordblks: T,
    fordblks: T,
    keepcost: T,
}

fn info<T: Default>(convert: fn(usize) -> T) -> Info<T> {
    let (used, huge, free, in_threads) = match region::active().map(region::Active::stats) {
        Some(region) => (
            region.used as usize,
            0,
            (region.capacity - region.used) as usize,
            0,
        ),
        None => {
            let heap = CENTRAL.stats();
            let used = heap.committed.saturating_sub(heap.cached);
            let huge = heap.huge.min(used);
            (used - huge, huge, heap.cached, heap.thread_cached)
        }
    };
    Info {
        arena: convert(used + free),
        hblkhd: convert(huge),
        fsmblks: convert(in_threads),
        uordblks: convert(used),
        fordblks: convert(free),
        keepcost: convert(free.saturating_sub(in_threads)),
        ..Info::default()
    }
}

fn sizes() -> Info<usize> {
    info(|bytes| bytes)
}

#[unsafe(no_mangle)]
extern "C" fn mallinfo2() -> Info<usize> {
    sizes()
}

/// The figures wrap, as glibc's do: callers read them as unsigned, or subtract two readings.
#[unsafe(no_mangle)]
extern "C" fn mallinfo() -> Info<c_int> {
    info(|bytes| bytes as c_int)
}

#[unsafe(no_mangle)]
extern "C" fn __libc_mallinfo() -> Info<c_int> {
    mallinfo()
}

/// Writes a short text to a stream without allocating for it, and says whether that worked.
///
/// # Safety
/// `stream` is open.
unsafe fn print(stream: *mut libc::FILE, text: std::fmt::Arguments<'_>) -> bool {
    let mut buffer = std::io::Cursor::new([0; 512]);
    let fits = buffer.write_fmt(text).is_ok();
    let len = buffer.position() as usize;
    // SAFETY: the caller's promise, and the buffer has that many bytes.
    fits && unsafe { libc::fwrite(buffer.get_ref().as_ptr().cast(), 1, len, stream) } == len
}

#[unsafe(no_mangle)]
extern "C" fn malloc_stats() {
    unsafe extern "C" {
        static stderr: *mut libc::FILE;
    }
    let info = sizes();
    let (system, used) = (info.arena + info.hblkhd, info.uordblks + info.hblkhd);
    let text = format_args!(
        "Total (incl. mmap):\nsystem bytes     = {system:10}\nin use bytes     = {used:10}\n"
    );
    // SAFETY: it is the C library's stream.
    unsafe { print(stderr, text) };
}

/// # Safety
/// `stream` is open.
#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_info(options: c_int, stream: *mut libc::FILE) -> c_int {
    if options != 0 {
        larder_sys::malloc::refuse(libc::EINVAL);
        return -1;
    }
    let info = sizes();
    let (arena, cached, rest, huge) = (info.arena, info.fsmblks, info.keepcost, info.hblkhd);
    let text = format_args!(
        "<malloc version=\"1\">\n\
         <total type=\"fast\" count=\"0\" size=\"{cached}\"/>\n\
         <total type=\"rest\" count=\"0\" size=\"{rest}\"/>\n\
         <total type=\"mmap\" count=\"0\" size=\"{huge}\"/>\n\
         <system type=\"current\" size=\"{arena}\"/>\n\
         </malloc>\n"
    );
    // SAFETY: the caller's promise.
    if unsafe { print(stream, text) } {
        0
    } else {
        -1
    }
}

/// Programs that were linked before glibc 2.26 may call this.
///
/// # Safety
/// As for `free`.
#[unsafe(no_mangle)]
unsafe extern "C" fn cfree(block: *mut c_void) {
    // SAFETY: C's contract.
    unsafe { backend::free(block) }
}
