//! glibc's calls for tuning and inspecting its heap, as Larder's replacements answer them.

use std::ffi::c_int;
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// glibc refuses a higher threshold. Larder gives no block this small a mapping of its own.
const MOST_MMAP_THRESHOLD: c_int = 32 << 20;
/// With mappings turned off, a trim threshold of this much keeps those of huge blocks too.
const KEEPS_HUGE_BLOCKS: usize = 1 << 30;

static TRIM_THRESHOLD: AtomicUsize = AtomicUsize::new(0);
static TOP_PAD: AtomicUsize = AtomicUsize::new(0);
static MAY_MAP: AtomicBool = AtomicBool::new(true);

/// `keep` learns how many free bytes are to stay, and whether the mappings of huge blocks are too.
pub fn mallopt(option: c_int, value: c_int, keep: impl FnOnce(usize, bool)) -> c_int {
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
    let keeps_mappings = !MAY_MAP.load(Relaxed) && free_bytes >= KEEPS_HUGE_BLOCKS;
    keep(free_bytes, keeps_mappings);
    1
}

/// The fields of glibc's `struct mallinfo` and `struct mallinfo2`.
#[derive(Default)]
#[repr(C)]
pub struct Info<T> {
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

/// Committed bytes. Huge blocks are part of what is used, and threads' caches of what is free.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub used: usize,
    pub huge: usize,
    pub free: usize,
    pub in_threads: usize,
}

impl Sizes {
    pub fn of_region(used: u64, capacity: u64) -> Self {
        Self {
            used: used as usize,
            free: (capacity - used) as usize,
            ..Self::default()
        }
    }

    fn info<T: Default>(self, convert: fn(usize) -> T) -> Info<T> {
        let huge = self.huge.min(self.used);
        Info {
            arena: convert(self.used - huge + self.free),
            hblkhd: convert(huge),
            fsmblks: convert(self.in_threads),
            uordblks: convert(self.used - huge),
            fordblks: convert(self.free),
            keepcost: convert(self.free.saturating_sub(self.in_threads)),
            ..Info::default()
        }
    }

    pub fn mallinfo2(self) -> Info<usize> {
        self.info(|bytes| bytes)
    }

    /// The figures wrap, as glibc's do: callers read them as unsigned, or subtract two readings.
    pub fn mallinfo(self) -> Info<c_int> {
        self.info(|bytes| bytes as c_int)
    }

    pub fn malloc_stats(self) {
        unsafe extern "C" {
            static stderr: *mut libc::FILE;
        }
        let (system, used) = (self.used + self.free, self.used);
        let text = format_args!(
            "Total (incl. mmap):\nsystem bytes     = {system:10}\nin use bytes     = {used:10}\n"
        );
        // SAFETY: it is the C library's stream.
        unsafe { print(stderr, text) };
    }

    /// # Safety
    ///
    /// `stream` is open.
    pub unsafe fn malloc_info(self, options: c_int, stream: *mut libc::FILE) -> c_int {
        if options != 0 {
            super::malloc::refuse(libc::EINVAL);
            return -1;
        }
        let info = self.mallinfo2();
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
