//! Why a pointer could not be made.

use core::alloc::Layout;
use core::error::Error;
use core::fmt;

/// A refused request for a pointer's memory. It holds the value, if one was to be moved there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PointerError<T = ()> {
    size: usize,
    align: usize,
    value: T,
}

impl PointerError {
    pub(super) fn new(size: usize, align: usize) -> Self {
        Self {
            size,
            align,
            value: (),
        }
    }

    pub(super) fn refused(layout: Layout) -> Self {
        Self::new(layout.size(), layout.align())
    }

    pub(super) fn holding<T>(self, value: T) -> PointerError<T> {
        PointerError {
            size: self.size,
            align: self.align,
            value,
        }
    }
}

impl<T> PointerError<T> {
    /// The bytes that were asked for, with any counts, or `usize::MAX` if that is more.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The alignment that was asked for.
    pub fn align(&self) -> usize {
        self.align
    }

    /// Gives the value back.
    pub fn into_value(self) -> T {
        self.value
    }
}

impl<T> fmt::Debug for PointerError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PointerError")
            .field("size", &self.size)
            .field("align", &self.align)
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Display for PointerError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { size, align, .. } = *self;
        let cause = match Layout::from_size_align(size, align) {
            Ok(_) => "the allocator refused",
            Err(_) => "the size is too large for this machine",
        };
        write!(
            f,
            "cannot allocate {size} bytes aligned to {align}: {cause}"
        )
    }
}

impl<T> Error for PointerError<T> {}

#[inline(always)]
#[track_caller]
pub(super) fn granted<P, T>(result: Result<P, PointerError<T>>) -> P {
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn refuse(error: PointerError) -> ! {
        panic!("{error}")
    }

    match result {
        Ok(pointer) => pointer,
        Err(error) => refuse(PointerError::new(error.size, error.align)),
    }
}
