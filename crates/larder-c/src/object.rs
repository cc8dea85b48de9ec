//! The objects behind opaque pointers: arenas, regions, zones and the like.

use std::alloc::Layout;
use std::ptr::NonNull;

use crate::HEAP;
use crate::arguments::{invalid, required};
use crate::status::{LARDER_OUT_OF_MEMORY, Outcome, fail, larder_status, status_of};

/// What an opaque pointer leads to.
pub(crate) trait Object: Sized {
    /// Its name in C.
    const NAME: &str;
}

/// The seal tells an object from one of another type or release, and usually from a destroyed one.
#[repr(C)]
pub(crate) struct Sealed<T> {
    seal: u64,
    value: T,
}

impl<T: Object> Sealed<T> {
    pub(crate) fn new(value: T) -> Self {
        let seal = const { seal::<T>() };
        Self { seal, value }
    }

    /// What [`open`] takes, for an object that is only lent.
    pub(crate) fn as_ptr(&self) -> *const T {
        std::ptr::from_ref(self).cast()
    }
}

const fn seal<T: Object>() -> u64 {
    const fn fnv(mut hash: u64, mut bytes: &[u8]) -> u64 {
        while let [first, rest @ ..] = bytes {
            (hash, bytes) = ((hash ^ *first as u64).wrapping_mul(0x100_0000_01b3), rest);
        }
        hash
    }
    let release = fnv(size_of::<T>() as u64, env!("CARGO_PKG_VERSION").as_bytes());
    fnv(release, T::NAME.as_bytes())
}

pub(crate) fn create<T: Object>(value: T) -> Outcome<*mut T> {
    let block = HEAP.try_alloc(Layout::new::<Sealed<T>>());
    let block = block.map_err(|error| fail(LARDER_OUT_OF_MEMORY, error))?;
    // SAFETY: the block is new, and fits.
    unsafe { block.cast().write(Sealed::new(value)) };
    Ok(block.cast().as_ptr())
}

/// The value behind a pointer from [`create`].
///
/// # Safety
///
/// `object` is null, or its first eight bytes can be read.
#[inline]
pub(crate) unsafe fn open<T: Object>(object: *const T) -> Outcome<NonNull<T>> {
    let sealed = required(object, T::NAME)?.cast::<Sealed<T>>();
    // SAFETY: passed on to the caller, and the seal vouches for the rest.
    unsafe {
        if !sealed.is_aligned() || (*sealed.as_ptr()).seal != const { seal::<T>() } {
            return Err(invalid(format_args!("{object:p} is no live {}", T::NAME)));
        }
        Ok(NonNull::new_unchecked(&raw mut (*sealed.as_ptr()).value))
    }
}

/// The boundary of a `_destroy` function. Cleaning up after a failed `_create` keeps its message.
pub(crate) fn unless_null<T>(object: *mut T, end: impl FnOnce() -> Outcome) -> larder_status {
    status_of(|| if object.is_null() { Ok(()) } else { end() })
}

/// Frees an object, and returns its value.
///
/// # Safety
///
/// As for [`open`], and nothing else uses the object.
pub(crate) unsafe fn destroy<T: Object>(object: *mut T) -> Outcome<T> {
    // SAFETY: passed on to the caller; `open` vouches for the block.
    unsafe {
        let value = open(object)?.read();
        object.cast::<u64>().write_volatile(0);
        HEAP.free(NonNull::new_unchecked(object).cast());
        Ok(value)
    }
}
