//! Tells a recording of the memory that the program maps for itself.
//!
//! This stands in front of glibc's `mmap`, `munmap`, `mremap`, `mprotect`, `madvise`, `brk` and `sbrk`.
//! The C library's own calls, and system calls that go past it, are not seen.

use std::ffi::{c_int, c_long, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::imports::{self, Import};
use super::sandbox::{is_raw_child, unless_confined};
use super::{keeping_errno, locals};
use crate::address_space::{Backing, Before, Change, Watcher};
use crate::unix::mapping::{READ_WRITE, advise, map_aligned, page_size};

static WATCHER: OnceLock<Watcher> = OnceLock::new();
/// It lies in a page that the kernel clears in a child, so it tells of one where a sandbox forbids asking.
static IS_CLAIMED: OnceLock<&AtomicBool> = OnceLock::new();

static MMAP: Import = Import::new(c"mmap");
static MMAP64: Import = Import::new(c"mmap64");
static MUNMAP: Import = Import::new(c"munmap");
static MREMAP: Import = Import::new(c"mremap");
static MPROTECT: Import = Import::new(c"mprotect");
static MADVISE: Import = Import::new(c"madvise");
static BRK: Import = Import::new(c"brk");
static SBRK: Import = Import::new(c"sbrk");

type Address = *mut c_void;

/// Says whether the calls are seen. Only the first watcher counts.
///
/// # Safety
///
/// This module is never unloaded.
pub unsafe fn watch(watcher: Watcher) -> bool {
    if WATCHER.set(watcher).is_ok() {
        if let Some(page) = map_aligned(page_size(), 1, 0, READ_WRITE) {
            // SAFETY: the page is new, holds zeros, and is never unmapped.
            IS_CLAIMED.get_or_init(|| unsafe {
                advise(page, page_size(), libc::MADV_WIPEONFORK);
                page.cast().as_ref()
            });
            claim_process();
        }
        let stand_ins = [
            (&MMAP, mmap as _),
            (&MMAP64, mmap64 as _),
            (&MUNMAP, munmap as _),
            (&MREMAP, mremap as _),
            (&MPROTECT, mprotect as _),
            (&MADVISE, madvise as _),
            (&BRK, brk as _),
            (&SBRK, sbrk as _),
        ];
        // SAFETY: passed on to the caller, and each stand-in passes its call on.
        unsafe { imports::redirect(&stand_ins) };
    }
    MMAP.is_redirected()
}

/// What `work` maps or unmaps is Larder's own.
#[inline]
pub(crate) fn own<R>(work: impl FnOnce() -> R) -> R {
    let was_own = locals::with(|it| it.is_mapping_own.replace(true));
    let result = work();
    locals::with(|it| it.is_mapping_own.set(was_own));
    result
}

/// Says that the watcher's locks are sound in this process.
pub(super) fn claim_process() {
    IS_CLAIMED.get().inspect(|it| it.store(true, Relaxed));
}

/// The child of a bare `clone` has none. Threads that it lacks may hold the watcher's locks, or it
/// may share its thread-locals with a thread that is running.
#[inline(never)]
fn watcher() -> Option<&'static Watcher> {
    WATCHER.get().filter(|_| {
        !locals::with(|it| it.is_mapping_own.get())
            && IS_CLAIMED.get().is_none_or(|it| it.load(Relaxed))
            && !is_raw_child()
    })
}

fn pages(start: Address, len: usize) -> Range<usize> {
    let len = len.checked_next_multiple_of(page_size()).unwrap_or(0);
    start.addr()..start.addr().saturating_add(len)
}

#[inline(never)]
fn backing(access: c_int, flags: c_int, file: c_int) -> Backing {
    if access == libc::PROT_NONE && flags & libc::MAP_ANONYMOUS != 0 {
        return Backing::Reserved;
    } else if flags & libc::MAP_ANONYMOUS != 0 {
        return Backing::Memory;
    }
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: the call fills the status in when it succeeds.
    let ask =
        || unsafe { (libc::fstat(file, status.as_mut_ptr()) == 0).then(|| status.assume_init()) };
    let zeros = libc::makedev(1, 5);
    match keeping_errno(|| unless_confined(ask)).flatten() {
        Some(it) if it.st_mode & libc::S_IFMT == libc::S_IFREG && it.st_nlink == 0 => {
            Backing::Memory
        }
        Some(it) if it.st_mode & libc::S_IFMT == libc::S_IFCHR && it.st_rdev == zeros => {
            Backing::Memory
        }
        Some(it) if it.st_mode & libc::S_IFMT != libc::S_IFREG => Backing::Device,
        _ => Backing::File,
    }
}

macro_rules! stand_in_for_mmap {
    ($name:ident, $import:ident, $offset:ty) => {
        unsafe extern "C" fn $name(
            at: Address,
            len: usize,
            access: c_int,
            flags: c_int,
            file: c_int,
            offset: $offset,
        ) -> Address {
            type Real =
                unsafe extern "C" fn(Address, usize, c_int, c_int, c_int, $offset) -> Address;
            // SAFETY: the program's own call.
            let real = || unsafe { $import.real::<Real>()(at, len, access, flags, file, offset) };
            let Some(watcher) = watcher() else {
                return real();
            };
            let before = match flags & libc::MAP_FIXED {
                0 => Before::default(),
                _ => (watcher.before)(pages(at, len)),
            };
            let start = real();
            if start != libc::MAP_FAILED {
                let new = pages(start, len);
                (watcher.after)(&Change {
                    old: 0..0,
                    new,
                    backing: Some(backing(access, flags, file)),
                    before,
                });
            }
            start
        }
    };
}

stand_in_for_mmap!(mmap, MMAP, c_long);
stand_in_for_mmap!(mmap64, MMAP64, i64);

/// Runs `call`, which unmaps the pages if it gives zero.
pub(super) fn unmapping(start: Address, len: usize, call: impl FnOnce() -> c_long) -> c_long {
    let Some(watcher) = watcher() else {
        return call();
    };
    let (old, new) = (pages(start, len), 0..0);
    let before = (watcher.before)(old.clone());
    let result = call();
    if result == 0 {
        (watcher.after)(&Change {
            old,
            new,
            backing: None,
            before,
        });
    }
    result
}

unsafe extern "C" fn munmap(start: Address, len: usize) -> c_int {
    type Real = unsafe extern "C" fn(Address, usize) -> c_int;
    // SAFETY: the program's own call.
    let real = || unsafe { MUNMAP.real::<Real>()(start, len).into() };
    unmapping(start, len, real) as c_int
}

/// It is variadic. On Linux its last word is passed as a fixed argument is.
unsafe extern "C" fn mremap(
    from: Address,
    len: usize,
    new_len: usize,
    flags: c_int,
    to: Address,
) -> Address {
    type Real = unsafe extern "C" fn(Address, usize, usize, c_int, ...) -> Address;
    const DONTUNMAP: c_int = 4;
    // SAFETY: the program's own call.
    let real = || unsafe { MREMAP.real::<Real>()(from, len, new_len, flags, to) };
    let Some(watcher) = watcher() else {
        return real();
    };
    let before = (watcher.before)(0..0);
    let start = real();
    if start != libc::MAP_FAILED {
        let (old, new) = (pages(from, len), pages(start, new_len));
        let (old, new) = match flags & DONTUNMAP {
            0 if start == from && new.end <= old.end => (new.end..old.end, 0..0),
            0 => (old, new),
            _ => (0..0, new),
        };
        (watcher.after)(&Change {
            old,
            new,
            backing: None,
            before,
        });
    }
    start
}

/// Makes a call of `mprotect` or `madvise`, which gives the pages this backing if it succeeds.
#[inline(always)]
unsafe fn committing(
    import: &Import,
    (start, len, how): (Address, usize, c_int),
    backing: Option<Backing>,
) -> c_int {
    type Real = unsafe extern "C" fn(Address, usize, c_int) -> c_int;
    // SAFETY: passed on to the caller.
    let result = unsafe { import.real::<Real>()(start, len, how) };
    if let Some(backing) = backing.filter(|_| result == 0)
        && let Some(watcher) = watcher()
    {
        (watcher.committed)(pages(start, len), backing);
    }
    result
}

unsafe extern "C" fn mprotect(start: Address, len: usize, access: c_int) -> c_int {
    let backing = match access {
        libc::PROT_NONE => Some(Backing::Reserved),
        _ => (access & libc::PROT_WRITE != 0).then_some(Backing::Memory),
    };
    // SAFETY: the program's own call.
    unsafe { committing(&MPROTECT, (start, len, access), backing) }
}

unsafe extern "C" fn madvise(start: Address, len: usize, advice: c_int) -> c_int {
    let discards = [libc::MADV_DONTNEED, libc::MADV_FREE, libc::MADV_REMOVE].contains(&advice);
    let backing = discards.then_some(Backing::Discarded);
    // SAFETY: the program's own call.
    unsafe { committing(&MADVISE, (start, len, advice), backing) }
}

/// Runs `call`, which may move the end of the program's data.
#[inline(always)]
fn moving_break<R>(call: impl FnOnce() -> R) -> R {
    // SAFETY: with zero it only gives the present end.
    let end = || keeping_errno(|| unsafe { real_sbrk(0) }).addr();
    let Some(watcher) = watcher() else {
        return call();
    };
    let (first, before) = (end(), (watcher.before)(0..0));
    let (result, last) = (call(), end());
    if first != last {
        let (old, new) = (last.min(first)..first, first..last.max(first));
        (watcher.after)(&Change {
            old,
            new,
            backing: None,
            before,
        });
    }
    result
}

unsafe fn real_sbrk(by: isize) -> Address {
    match SBRK.is_redirected() {
        // SAFETY: passed on to the caller.
        true => unsafe { SBRK.real::<unsafe extern "C" fn(isize) -> Address>()(by) },
        false => ptr::null_mut(),
    }
}

unsafe extern "C" fn brk(end: Address) -> c_int {
    // SAFETY: the program's own call.
    moving_break(|| own(|| unsafe { BRK.real::<unsafe extern "C" fn(Address) -> c_int>()(end) }))
}

unsafe extern "C" fn sbrk(by: isize) -> Address {
    // SAFETY: the program's own call. It may go through `brk`, which must not count it again.
    moving_break(|| own(|| unsafe { real_sbrk(by) }))
}
