//! Tells ThreadSanitizer what orders threads, and what to ignore.

use core::ffi::{c_char, c_int};
use core::marker::PhantomData;
use core::ptr;

use super::symbols::weak;
use super::{Checker, current};

/// Whether Larder itself was built with ThreadSanitizer.
pub const SEES_LARDER: bool = cfg!(larder_tsan);

/// Tells ThreadSanitizer that what this thread has done comes before a later [`acquire`] of `key`.
#[inline(always)]
pub fn release<T>(key: *const T) {
    if current() == Some(Checker::Thread)
        && let Some(release) = weak!(__tsan_release: fn(*const ()))
    {
        // SAFETY: the address is only a name.
        unsafe { release(key.cast()) }
    }
}

/// The other half of [`release`].
#[inline(always)]
pub fn acquire<T>(key: *const T) {
    if current() == Some(Checker::Thread)
        && let Some(acquire) = weak!(__tsan_acquire: fn(*const ()))
    {
        // SAFETY: the address is only a name.
        unsafe { acquire(key.cast()) }
    }
}

/// Has ThreadSanitizer ignore what this thread reads and writes, until [`heed_races`]. Calls nest.
///
/// The sanitizer sees each `memcpy` in a library that was built without it, but none of that
/// library's atomics. Declaring those would order the program's threads too, and so hide its races.
#[inline(always)]
pub fn ignore_races() {
    if !cfg!(larder_tsan) && current() == Some(Checker::Thread) {
        annotate(weak!(AnnotateIgnoreWritesBegin: fn(*const c_char, c_int)));
    }
}

/// Undoes this thread's last [`ignore_races`].
#[inline(always)]
pub fn heed_races() {
    if !cfg!(larder_tsan) && current() == Some(Checker::Thread) {
        annotate(weak!(AnnotateIgnoreWritesEnd: fn(*const c_char, c_int)));
    }
}

/// Ignores races for as long as it lives.
#[must_use]
pub struct IgnoreRaces(PhantomData<*const ()>);

impl IgnoreRaces {
    /// Calls [`ignore_races`].
    #[inline(always)]
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        ignore_races();
        Self(PhantomData)
    }
}

impl Drop for IgnoreRaces {
    #[inline(always)]
    fn drop(&mut self) {
        heed_races();
    }
}

/// In a build for ThreadSanitizer, hides a lock and what it guards, as other builds do by themselves.
#[inline(always)]
pub fn hiding_lock<R>(work: impl FnOnce() -> R) -> R {
    if !cfg!(larder_tsan) {
        return work();
    }
    annotate(weak!(AnnotateIgnoreWritesBegin: fn(*const c_char, c_int)));
    let result = without_order(work);
    annotate(weak!(AnnotateIgnoreWritesEnd: fn(*const c_char, c_int)));
    result
}

/// Keeps the locks that `work` uses from ordering threads, in ThreadSanitizer's eyes.
#[inline(always)]
pub fn without_order<R>(work: impl FnOnce() -> R) -> R {
    let is_seen = current() == Some(Checker::Thread);
    if is_seen {
        annotate(weak!(AnnotateIgnoreSyncBegin: fn(*const c_char, c_int)));
    }
    let result = work();
    if is_seen {
        annotate(weak!(AnnotateIgnoreSyncEnd: fn(*const c_char, c_int)));
    }
    result
}

#[cold]
fn annotate(annotation: Option<unsafe extern "C" fn(*const c_char, c_int)>) {
    // SAFETY: the two name a line of source, which the sanitizer does not look at.
    annotation.inspect(|annotate| unsafe { annotate(ptr::null(), 0) });
}
