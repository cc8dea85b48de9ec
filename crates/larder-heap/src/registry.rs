//! A list that only grows, and so can be read without a lock.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sync::{AtomicPtr, constructor};

#[repr(C)]
pub(crate) struct Entry<T: 'static> {
    pub(crate) older: Option<&'static Entry<T>>,
    pub(crate) value: T,
}

pub(crate) struct Registry<T: Sync + 'static> {
    newest: AtomicPtr<Entry<T>>,
}

impl<T: Sync> Registry<T> {
    constructor! {
        pub(crate) fn new() -> Self {
            Self { newest: AtomicPtr::new(ptr::null_mut()) }
        }
    }

    /// # Safety
    ///
    /// The entry lives for good, and no other thread knows of it.
    pub(crate) unsafe fn add(&self, entry: NonNull<Entry<T>>) -> &'static T {
        let entry = entry.as_ptr();
        let mut newest = self.newest.load(Acquire);
        // SAFETY: entries live for good, and this one is ours until the exchange succeeds.
        unsafe {
            loop {
                (*entry).older = newest.as_ref();
                if (self
                    .newest
                    .compare_exchange(newest, entry, Release, Relaxed))
                .is_ok()
                {
                    return &(*entry).value;
                }
                newest = self.newest.load(Acquire);
            }
        }
    }

    /// Newest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &'static T> + use<T> {
        // SAFETY: entries live for good, and are not written once they are listed.
        let newest = unsafe { self.newest.load(Acquire).as_ref() };
        std::iter::successors(newest, |entry| entry.older).map(|entry| &entry.value)
    }
}
