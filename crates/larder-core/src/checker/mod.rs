//! Tells a *checker* what the allocators do. That is a sanitizer's runtime, or Valgrind's Memcheck.
//!
//! A checker is found at run time, so an ordinary build of Larder serves a sanitized program.
//! Without one, each function here costs one comparison. A fast path that cannot afford it asks
//! [`is_poisoning`] in its slow path, and stays closed if the answer is yes.
//!
//! This module is for Larder's own crates.

mod leaks;
mod malloc;
mod poison;
mod races;
mod symbols;
mod valgrind;

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

pub use leaks::*;
pub use malloc::*;
pub use poison::*;
pub use races::*;
pub use symbols::IS_SUPPORTED;
use symbols::weak;
use valgrind::Request;

/// What checks the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Checker {
    /// AddressSanitizer, which includes LeakSanitizer.
    Address = 1,
    /// Valgrind's Memcheck. Its other tools do not count.
    Memcheck,
    /// ThreadSanitizer.
    Thread,
    /// LeakSanitizer by itself.
    Leak,
}

const NONE: u8 = 0;
const UNKNOWN: u8 = u8::MAX;

static FOUND: AtomicU8 = AtomicU8::new(UNKNOWN);

/// The process's checker. The answer never changes, and finding it calls nothing.
#[inline(always)]
pub fn current() -> Option<Checker> {
    if !IS_SUPPORTED || FOUND.load(Relaxed) == NONE {
        return None;
    }
    find()
}

#[cold]
#[inline(never)]
fn find() -> Option<Checker> {
    use Checker::*;
    let found = FOUND.load(Relaxed);
    if found != UNKNOWN {
        return [Address, Memcheck, Thread, Leak]
            .into_iter()
            .find(|&it| it as u8 == found);
    }
    let checker = if cfg!(larder_asan) || weak!(__asan_poison_memory_region: fn()).is_some() {
        Some(Address)
    } else if weak!(__tsan_init: fn()).is_some() {
        Some(Thread)
    } else if weak!(__lsan_do_leak_check: fn()).is_some() {
        Some(Leak)
    } else {
        (valgrind::ask(Request::MakeDefined, 0, 0) != 0).then_some(Memcheck)
    };
    FOUND.store(checker.map_or(NONE, |it| it as u8), Relaxed);
    checker
}
