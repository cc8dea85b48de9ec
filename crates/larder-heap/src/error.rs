//! Why the heap refused a request.

use std::error::Error;
use std::fmt;

/// The cause of a [`HeapError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HeapErrorKind {
    /// The size could never be served, however much were freed.
    TooLarge,
    /// The alignment is above `Heap::MAX_ALIGN`.
    BadAlignment,
    /// The request would pass the limit set with `Heap::set_limit`.
    LimitReached,
    /// The operating system has no more memory or address space to give.
    OutOfMemory,
    /// The block to resize is not a live one. Only full tracking can tell.
    InvalidBlock,
}

/// A refused request. No block was changed, and the heap goes on working.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapError {
    pub(crate) kind: HeapErrorKind,
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) available: Option<usize>,
}

impl HeapError {
    pub fn new(kind: HeapErrorKind, size: usize, align: usize, available: Option<usize>) -> Self {
        Self {
            kind,
            size,
            align,
            available,
        }
    }

    /// The cause.
    pub fn kind(&self) -> HeapErrorKind {
        self.kind
    }

    /// The bytes that were asked for.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The alignment that was asked for.
    pub fn align(&self) -> usize {
        self.align
    }

    /// The bytes that were left under the limit, if there is one.
    pub fn available(&self) -> Option<usize> {
        self.available
    }
}

impl fmt::Display for HeapError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "cannot allocate {} bytes aligned to {}: ",
            self.size, self.align
        )?;
        match self.kind {
            HeapErrorKind::TooLarge => write!(f, "the size is too large for this machine"),
            HeapErrorKind::BadAlignment => {
                write!(f, "the largest alignment is {}", super::huge::MAX_ALIGN)
            }
            HeapErrorKind::LimitReached => {
                let left = self.available.unwrap_or(0);
                write!(f, "the heap's limit leaves {left} bytes")
            }
            HeapErrorKind::InvalidBlock => write!(f, "the block to resize is not live"),
            HeapErrorKind::OutOfMemory => write!(f, "the operating system is out of memory"),
        }
    }
}

impl Error for HeapError {}
