//! What a studio supplies to port the heap: a range of addresses, a clock and a thread-local pointer.
//!
//! A provider is four C functions, which the program defines and the linker finds. So they work
//! before `main`, and C and Rust supply them alike. `larder/platform.h` declares them.

#[cfg(larder_provider)]
mod linked;
#[cfg(any(larder_provider, test))]
mod pages;

use std::ptr::NonNull;

#[cfg(larder_provider)]
pub use linked::{Native, ask_for_exit_hook, end_thread, slot};

/// # Safety
///
/// None here, since the system tells of a thread's end.
#[cfg(not(larder_provider))]
pub unsafe fn end_thread(_value: *const ()) {}

/// Whether this build takes its memory from a provider.
pub const IS_USED: bool = cfg!(larder_provider);

/// The addresses from which the heap takes all of its memory.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Memory {
    struct_size: usize,
    start: Option<NonNull<u8>>,
    size: usize,
    commit: Option<unsafe extern "C" fn(NonNull<u8>, usize) -> bool>,
    decommit: Option<unsafe extern "C" fn(NonNull<u8>, usize)>,
    commit_zeroes: bool,
}

impl Memory {
    /// A block that is readable and writable throughout. It need not be initialised or aligned.
    pub const fn fixed(start: NonNull<u8>, size: usize) -> Self {
        Self {
            struct_size: size_of::<Self>(),
            start: Some(start),
            size,
            commit: None,
            decommit: None,
            commit_zeroes: false,
        }
    }

    /// Addresses that have no memory until `P` commits it.
    pub const fn reserved<P: Pages>(start: NonNull<u8>, size: usize) -> Self {
        unsafe extern "C" fn commit<P: Pages>(start: NonNull<u8>, size: usize) -> bool {
            // SAFETY: passed on to the caller.
            unsafe { P::commit(start, size) }
        }
        unsafe extern "C" fn decommit<P: Pages>(start: NonNull<u8>, size: usize) {
            // SAFETY: passed on to the caller.
            unsafe { P::decommit(start, size) }
        }
        Self {
            commit: Some(commit::<P>),
            decommit: Some(decommit::<P>),
            commit_zeroes: P::COMMIT_ZEROES,
            ..Self::fixed(start, size)
        }
    }
}

/// Puts memory behind [reserved](Memory::reserved) addresses, and takes it away again.
///
/// Addresses and sizes are multiples of 64 KiB. Several threads may call at once, for different
/// pages. Neither function may use Larder.
///
/// # Safety
///
/// A page that has been committed is readable and writable, and keeps its contents, until it is
/// decommitted.
pub unsafe trait Pages {
    /// Whether newly committed pages read as zeros. If not, Larder clears them.
    const COMMIT_ZEROES: bool = false;

    /// Commits all of the pages, or returns false and commits none.
    ///
    /// # Safety
    ///
    /// The pages lie in the reserved range, and none is committed.
    unsafe fn commit(start: NonNull<u8>, size: usize) -> bool;

    /// Takes the pages' memory back. They may be a part of what one call committed, or span several.
    ///
    /// # Safety
    ///
    /// All of the pages are committed, and nothing uses them.
    unsafe fn decommit(start: NonNull<u8>, size: usize);
}
