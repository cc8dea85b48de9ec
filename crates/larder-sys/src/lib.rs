//! Everything Larder asks of the operating system. Outside `address_space`, `background`,
//! `inspect`, `objects`, `residency`, `thread_info` and `walk`, nothing here allocates or
//! changes `errno`.
//!
//! Each system's folder has the same items: `keeping_errno`, `memory::Native`, `modules`, `process`
//! and `thread`. The Linux ones say what they must do. A [`provider`] replaces the heap's memory, clock
//! and slot on any system, and is all that an unknown one has.
//!
//! This crate is a part of `larder`, with no stable interface of its own.
#![allow(missing_docs, clippy::new_without_default)]
// A provider leaves parts of the system's back end unused.
#![cfg_attr(larder_provider, allow(dead_code, unused_imports))]

pub mod access_fault;
pub mod address_space;
pub mod background;
pub mod barrier;
pub mod callback;
#[cfg(any(
    target_os = "android",
    target_vendor = "apple",
    target_arch = "wasm32",
    larder_provider
))]
pub mod exit_hook;
pub mod fork;
pub mod housekeeper;
pub mod inspect;
mod local;
pub mod local_offset;
pub mod lock;
#[cfg(all(feature = "mock", target_os = "linux"))]
pub mod mock;
#[cfg(not(target_os = "linux"))]
mod no_liveness;
#[cfg(any(larder_bare, target_arch = "wasm32"))]
pub mod no_modules;
#[cfg(not(target_os = "linux"))]
mod no_precautions;
pub mod process;
pub mod provider;
pub mod residency;
pub mod slot;
#[cfg(any(windows, target_vendor = "apple"))]
pub mod stamp_section;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "android", path = "android/mod.rs")]
#[cfg_attr(target_vendor = "apple", path = "apple/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
#[cfg_attr(target_arch = "wasm32", path = "wasm/mod.rs")]
#[cfg_attr(larder_bare, path = "bare/mod.rs")]
mod system;
pub mod system_heap;
pub mod thread_end;
pub mod thread_info;
#[cfg(any(larder_posix, target_os = "emscripten"))]
mod unix;
pub mod walk;

use std::ptr::NonNull;

#[cfg(all(windows, not(target_pointer_width = "64")))]
compile_error!("On Windows, Larder's heap needs 64 bits; larder-core runs anywhere");

#[cfg(not(target_os = "linux"))]
pub use no_precautions::{endings, inheritance, reentry, sandbox, spare_stack, workers};
#[cfg(larder_provider)]
pub use provider::Native;
#[cfg(all(windows, target_env = "gnu"))]
pub use system::image_local::ImageLocal;
#[cfg(not(larder_posix))]
pub use system::keeping_errno as without_cancellation;
#[cfg(target_os = "linux")]
pub use system::{at_exit, exit_now, is_readable, malloc, map_for_good, objects};
#[cfg(target_os = "linux")]
pub use system::{endings, inheritance, mallinfo, reentry, sandbox, spare_stack, stack, workers};
pub use system::{keeping_errno, modules};
#[cfg(not(larder_provider))]
pub use system::{memory::Native, thread};
#[cfg(larder_posix)]
pub use unix::without_cancellation;

/// The system's threads, whose ends the provider announces.
#[cfg(larder_provider)]
pub mod thread {
    pub use crate::exit_hook::at_thread_exit;
    pub use crate::provider::ask_for_exit_hook;
    pub use crate::system::thread::*;
}

/// Whether addresses that are reserved and not used cost something, so that the heap takes fewer.
pub const ARE_ADDRESSES_SCARCE: bool = usize::BITS < 64 || provider::IS_USED;

/// What a module says of itself, where other modules can read it.
#[derive(Clone, Copy, Debug)]
pub enum Stamp {
    /// It holds a copy of this crate.
    Copy { version: u32, entry: NonNull<()> },
    /// Its copy has this [`Role`].
    Role(u32),
    /// It was compiled against the C header.
    User { version: u32 },
}

/// The part that a library's copy takes. Without one it keeps to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Role {
    /// It uses the host, and never is one.
    Plugin = 1,
    /// It uses the host, or becomes it.
    Library = 2,
    /// It is the host even of the executable.
    Preloaded = 3,
}

/// The size of the pages that [`Os::populate`] may use when asked to.
pub const HUGE_PAGE: usize = 2 << 20;

/// What became of pages that were handed back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "no system has all three")]
pub enum Decommit {
    /// They are gone, and read as zero after the next commit.
    Zeroed,
    /// They are gone, but may come back with their old contents.
    Stale,
    /// They are still committed.
    Failed,
}

/// Virtual memory and time. Every address and length is a multiple of [`Os::page_size`].
///
/// # Safety
///
/// A reserved range overlaps no other, is readable and writable once committed, and starts out as
/// zeros. A call changes only the range that it is given.
pub unsafe trait Os: Sync {
    /// A power of two, at most 64 KiB.
    fn page_size(&self) -> usize;

    /// The machine's memory, in bytes.
    fn physical_memory(&self) -> usize;

    /// A cheap monotonic clock, which may be coarse.
    fn now_ms(&self) -> u64;

    /// Reserves `len` bytes at an address for which `address + skew` is a multiple of `align`.
    fn reserve(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>>;

    /// The same, but no part can be committed before [`Os::open`] has covered it. Until then it
    /// costs nothing, even in a process that has locked its memory.
    fn reserve_closed(&self, len: usize, align: usize, skew: usize) -> Option<NonNull<u8>> {
        self.reserve(len, align, skew)
    }

    /// Lets part of a closed reservation be committed. Parts that are open already stay as they are.
    /// Each gap between open parts costs the kernel a mapping.
    ///
    /// # Safety
    ///
    /// The range lies in one reservation.
    #[must_use]
    unsafe fn open(&self, _start: NonNull<u8>, _len: usize) -> bool {
        true
    }

    /// Makes a range usable. Parts that are already committed keep their contents.
    ///
    /// # Safety
    ///
    /// The range lies in one reservation.
    #[must_use]
    unsafe fn commit(&self, start: NonNull<u8>, len: usize) -> bool;

    /// Hands a range's memory back and keeps its addresses.
    ///
    /// # Safety
    ///
    /// The range lies in one reservation, and nothing uses it.
    unsafe fn decommit(&self, start: NonNull<u8>, len: usize) -> Decommit;

    /// Lets the system take a range's memory while it stays usable. Its contents become arbitrary.
    ///
    /// # Safety
    ///
    /// The range is committed, and nothing uses it.
    unsafe fn discard(&self, _start: NonNull<u8>, _len: usize) {}

    /// Ends a reservation.
    ///
    /// # Safety
    ///
    /// The range is one whole reservation, and nothing uses it.
    unsafe fn release(&self, start: NonNull<u8>, len: usize);

    /// Whether [`Os::populate`] may use huge pages.
    fn has_huge_pages(&self) -> bool {
        cfg!(target_os = "linux")
    }

    /// Asks that touching the range faults in ordinary pages only.
    ///
    /// # Safety
    ///
    /// The range is one whole reservation.
    unsafe fn avoid_huge_pages(&self, _start: NonNull<u8>, _len: usize) {}

    /// Faults a range in, with huge pages if `huge` and the system has some.
    ///
    /// # Safety
    ///
    /// The range is committed, and nothing else uses it.
    unsafe fn populate(&self, start: NonNull<u8>, len: usize, huge: bool);

    /// Whether [`Os::move_pages`] can succeed here. If so, committing an open range cannot fail.
    fn can_move_pages(&self) -> bool {
        false
    }

    /// Gives `to` the memory and contents of `from` without a page fault, and leaves `from` as
    /// [`Decommit::Zeroed`] does. On failure nothing has changed.
    ///
    /// # Safety
    ///
    /// The ranges are disjoint, and nothing else uses them. `from` is committed and `to` is open.
    #[must_use]
    unsafe fn move_pages(&self, _from: NonNull<u8>, _to: NonNull<u8>, _len: usize) -> bool {
        false
    }

    /// Whether most of a range is in memory, and so has been touched. `None` means that the system
    /// does not say. Any address may be asked about, and at most [`MAX_RESIDENCY_QUERY`] bytes.
    fn is_mostly_resident(&self, _start: usize, _len: usize) -> Option<bool> {
        None
    }
}

/// The longest range that [`Os::is_mostly_resident`] takes.
pub const MAX_RESIDENCY_QUERY: usize = 1 << 20;

/// Zeroes a range. Where the system can, parts that the program has hardly touched are dropped
/// instead of written, so that they go on costing nothing.
///
/// # Safety
///
/// The range is committed, and nothing else uses it.
pub unsafe fn zero_sparsely(start: NonNull<u8>, len: usize) {
    let page = Native.page_size();
    let mut done = (start.addr().get().wrapping_neg() % page).min(len);
    // SAFETY: every part lies in the range. A system that tells of residency needs no new commit.
    unsafe {
        start.write_bytes(0, done);
        while len - done >= page {
            let (part, bytes) = (start.add(done), (len - done) / page * page);
            let bytes = bytes.min(MAX_RESIDENCY_QUERY);
            if Native.is_mostly_resident(part.addr().get(), bytes) != Some(false)
                || Native.decommit(part, bytes) != Decommit::Zeroed
            {
                part.write_bytes(0, bytes);
            }
            done += bytes;
        }
        start.add(done).write_bytes(0, len - done);
    }
}

/// Writes to each page of a range, and keeps its contents.
///
/// # Safety
///
/// The range is committed, and nothing else uses it.
unsafe fn touch_pages(start: NonNull<u8>, len: usize, page: usize) {
    for offset in (0..len).step_by(page) {
        // SAFETY: passed on to the caller.
        unsafe {
            let byte = start.add(offset);
            byte.write_volatile(byte.read_volatile());
        }
    }
}
