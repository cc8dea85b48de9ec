//! The heap as a whole: its figures, its reserve and its limit.

use std::ffi::c_void;
use std::time::Duration;

use larder::{HeapError, HugePages};

use crate::HEAP;
use crate::arguments::{Versioned, write};
use crate::handler::Handler;
use crate::heap::refused;
use crate::status::{LARDER_CORRUPT, boundary, fail, larder_status, status_of};

/// The heap's use of memory, in bytes. These figures need no tracking.
#[repr(C)]
pub struct larder_heap_figures {
    /// Set by `LARDER_INIT`.
    pub struct_size: usize,
    /// Address space held now. Most of it costs no memory until it is committed.
    pub mapped: u64,
    /// The most that `mapped` has been.
    pub peak_mapped: u64,
    /// Memory held now, in use or cached, with the heap's own records. The limit applies to this.
    pub committed: u64,
    /// The most that `committed` has been.
    pub peak_committed: u64,
    /// The part of `committed` that is free for reuse, `thread_cached` included.
    pub cached: u64,
    /// Free blocks in live threads' caches.
    pub thread_cached: u64,
    /// The part of `committed` in huge blocks, each of which has its own mapping.
    pub huge_bytes: u64,
    /// The size of the reserve, used or not.
    pub reserved: u64,
    /// How many threads have a cache now.
    pub threads: u64,
    /// All address space ever mapped.
    pub total_mapped: u64,
    /// All address space ever unmapped.
    pub total_unmapped: u64,
    /// How many requests the heap has refused.
    pub failures: u64,
}

// SAFETY: it is `repr(C)`, starts with its size, and holds only integers.
unsafe impl Versioned for larder_heap_figures {}

/// Gives the heap's figures.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_heap_stats(figures: *mut larder_heap_figures) -> larder_status {
    status_of(|| {
        let stats = HEAP.stats();
        let value = larder_heap_figures {
            struct_size: size_of::<larder_heap_figures>(),
            mapped: stats.mapped as u64,
            peak_mapped: stats.peak_mapped as u64,
            committed: stats.committed as u64,
            peak_committed: stats.peak_committed as u64,
            cached: stats.cached as u64,
            thread_cached: stats.thread_cached as u64,
            huge_bytes: stats.huge as u64,
            reserved: stats.reserved as u64,
            threads: stats.threads as u64,
            total_mapped: stats.total_mapped,
            total_unmapped: stats.total_unmapped,
            failures: stats.failures,
        };
        // SAFETY: the caller's promise.
        unsafe { write(figures, "figures", value) }
    })
}

/// Hands free memory back to the OS now, and returns how many bytes that was. It empties every
/// thread's cache. The reserve stays.
#[unsafe(no_mangle)]
pub extern "C" fn larder_trim() -> usize {
    boundary(|| Ok(HEAP.trim())).unwrap_or(0)
}

/// Faults in free memory and keeps it, so that frames which stay within it make no system call and
/// take no page fault. This replaces any earlier reserve, and 0 gives it up.
#[unsafe(no_mangle)]
pub extern "C" fn larder_reserve(bytes: usize) -> larder_status {
    status_of(|| HEAP.reserve(bytes).map_err(refused))
}

/// Sets up the calling thread's cache now, rather than in its first allocation.
#[unsafe(no_mangle)]
pub extern "C" fn larder_warm_thread() -> larder_status {
    status_of(|| HEAP.warm_thread().map_err(refused))
}

/// Whether the calling thread has a cache.
#[unsafe(no_mangle)]
pub extern "C" fn larder_is_thread_warm() -> bool {
    boundary(|| Ok(HEAP.is_thread_warm())).unwrap_or(false)
}

/// Whether an address lies in the heap's memory, in a live block or not. This takes a lock.
#[unsafe(no_mangle)]
pub extern "C" fn larder_heap_contains(address: *const c_void) -> bool {
    boundary(|| Ok(HEAP.contains(address.cast()))).unwrap_or(false)
}

/// Verifies the heap's records. `LARDER_CORRUPT` names the first broken invariant.
#[unsafe(no_mangle)]
pub extern "C" fn larder_heap_check() -> larder_status {
    status_of(|| HEAP.check().map_err(|error| fail(LARDER_CORRUPT, error)))
}

/// Chooses whether memory that is committed from now on may use huge pages. At first it may.
#[unsafe(no_mangle)]
pub extern "C" fn larder_allow_huge_pages(allow: bool) {
    let _ = boundary(|| {
        HEAP.set_huge_pages(match allow {
            true => HugePages::Auto,
            false => HugePages::Never,
        });
        Ok(())
    });
}

/// Does the heap's pending work for up to so many microseconds, and says whether some is left. Call
/// it where the engine would otherwise wait. While it keeps up, allocations do none of that work.
#[unsafe(no_mangle)]
pub extern "C" fn larder_use_idle_time(microseconds: u64) -> bool {
    boundary(|| Ok(HEAP.use_idle_time(Duration::from_micros(microseconds)))).unwrap_or(false)
}

/// Chooses whether the heap may keep a thread that hands memory back while the program's threads
/// sleep. At first it may, but only on Linux and in a process that has several threads already.
#[unsafe(no_mangle)]
pub extern "C" fn larder_allow_background_thread(allow: bool) {
    let _ = boundary(|| {
        HEAP.allow_background_thread(allow);
        Ok(())
    });
}

/// Sets a hard limit on committed memory, or lifts it with `SIZE_MAX`. A request that would pass it
/// is refused, after the heap has trimmed itself and asked the low-memory handler.
#[unsafe(no_mangle)]
pub extern "C" fn larder_set_limit(bytes: usize) {
    let _ = boundary(|| {
        HEAP.set_limit((bytes != usize::MAX).then_some(bytes));
        Ok(())
    });
}

/// Is told of a request that is about to be refused for want of memory. It may free something and
/// return true to have the request retried, up to 256 times.
pub type larder_low_memory_handler =
    Option<unsafe extern "C" fn(context: *mut c_void, size: usize, align: usize) -> bool>;

static LOW_MEMORY: Handler<unsafe extern "C" fn(*mut c_void, usize, usize) -> bool> =
    Handler::new();

fn asks_to_retry(error: &HeapError) -> bool {
    // SAFETY: whoever set the handler vouches for it and its context.
    let ask = |(handler, context): (unsafe extern "C" fn(_, _, _) -> _, _)| unsafe {
        handler(context, error.size(), error.align())
    };
    LOW_MEMORY.get().is_some_and(ask)
}

/// Sets the process's low-memory handler, or removes it with null. It runs inside the allocation, so
/// it should only try locks. It may allocate, and is not called again for that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_set_low_memory_handler(
    handler: larder_low_memory_handler,
    context: *mut c_void,
) {
    let _ = boundary(|| {
        LOW_MEMORY.set(handler, context, |is_set| {
            HEAP.set_low_memory_handler(is_set.then_some(asks_to_retry));
        });
        Ok(())
    });
}
