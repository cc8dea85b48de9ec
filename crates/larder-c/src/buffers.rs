//! Memory and arrays that the caller supplies.

use std::ffi::c_void;
use std::ptr::NonNull;

use crate::arguments::{self, Versioned, invalid, required};
use crate::status::Outcome;

/// The start of a block that could have this size.
pub(crate) fn bytes(block: *mut c_void, size: usize) -> Outcome<NonNull<u8>> {
    let start = required(block, "block")?.cast();
    if isize::try_from(size).is_err() || block.addr().checked_add(size).is_none() {
        return Err(invalid(format_args!(
            "no block at {block:p} has {size} bytes"
        )));
    }
    Ok(start)
}

/// Reads options, for which null stands for all zeros.
///
/// # Safety
///
/// As for [`arguments::read`].
pub(crate) unsafe fn options<T: Versioned>(options: *const T) -> Outcome<T> {
    // SAFETY: passed on to the caller, and any bytes are valid.
    unsafe {
        match options.is_null() {
            true => Ok(std::mem::zeroed()),
            false => arguments::read(options, "options"),
        }
    }
}

/// An array for the first items of a list, and a place for the length of the whole.
pub(crate) struct Listing<T> {
    items: *mut T,
    capacity: usize,
    count: NonNull<usize>,
}

impl<T> Listing<T> {
    /// # Safety
    ///
    /// While the result lives, the pointers are null or can be written, `items` up to `capacity`.
    pub(crate) unsafe fn new(items: *mut T, capacity: usize, count: *mut usize) -> Outcome<Self> {
        if items.is_null() && capacity > 0 {
            return Err(invalid("the array is null, but its capacity is not 0"));
        }
        Ok(Self {
            items,
            capacity,
            count: required(count, "count")?,
        })
    }

    pub(crate) fn fill(self, list: impl Iterator<Item = T>) {
        let mut count = 0;
        for item in list {
            if count < self.capacity {
                // SAFETY: `new`'s caller has promised the room.
                unsafe { self.items.add(count).write(item) };
            }
            count += 1;
        }
        // SAFETY: likewise.
        unsafe { self.count.write(count) };
    }
}

/// Ends a function with a result that its caller need not want.
///
/// # Safety
///
/// `out` is null, or can be written.
pub(crate) unsafe fn put_optional<T>(out: *mut T, value: T) -> Outcome {
    if let Some(out) = NonNull::new(out) {
        // SAFETY: passed on to the caller.
        unsafe { out.write(value) };
    }
    Ok(())
}
