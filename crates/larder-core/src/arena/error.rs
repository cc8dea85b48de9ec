//! Why an arena refused a request.

use core::alloc::Layout;
use core::error::Error;
use core::fmt;

/// The cause of an [`ArenaError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArenaErrorKind {
    /// The size could never be served, however much were freed.
    TooLarge,
    /// The arena's one block has too little left.
    Full,
    /// The request would pass the arena's byte limit.
    LimitReached,
    /// The request is larger than a block, and the arena is strict.
    Oversized,
    /// The backing allocator refused a block.
    OutOfMemory,
    /// A formatting trait's implementation returned an error.
    Format,
    /// A reserve is for too many threads or scopes. The error's figures count those, not bytes.
    TooMany,
}

/// A refused request. No allocation was changed, and the arena goes on working.
///
/// From [`try_boxed`](super::Arena::try_boxed), it holds the value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ArenaError<T = ()> {
    kind: ArenaErrorKind,
    size: usize,
    align: usize,
    available: usize,
    value: T,
}

impl ArenaError {
    pub(super) fn new(kind: ArenaErrorKind, layout: Layout, available: usize) -> Self {
        Self {
            kind,
            size: layout.size(),
            align: layout.align(),
            available,
            value: (),
        }
    }

    /// For Larder's own crates: there was no memory for an arena itself.
    #[doc(hidden)]
    pub fn out_of_memory(layout: Layout) -> Self {
        Self::new(ArenaErrorKind::OutOfMemory, layout, 0)
    }

    /// For Larder's own crates: refuses a reserve of more than `limit` arenas.
    #[doc(hidden)]
    pub fn check_count(count: usize, limit: usize) -> Result<(), Self> {
        let error = Self {
            size: count,
            ..Self::new(ArenaErrorKind::TooMany, Layout::new::<u8>(), limit)
        };
        if count > limit { Err(error) } else { Ok(()) }
    }

    /// For Larder's own crates: for `len` values whose size no `Layout` can hold.
    #[doc(hidden)]
    pub fn too_many<T>(len: usize, available: usize) -> Self {
        Self {
            size: len.saturating_mul(size_of::<T>()),
            ..Self::new(ArenaErrorKind::TooLarge, Layout::new::<T>(), available)
        }
    }

    pub(super) fn holding<T>(self, value: T) -> ArenaError<T> {
        ArenaError {
            kind: self.kind,
            size: self.size,
            align: self.align,
            available: self.available,
            value,
        }
    }
}

impl<T> ArenaError<T> {
    /// The cause.
    pub fn kind(&self) -> ArenaErrorKind {
        self.kind
    }

    /// The bytes that were asked for, or `usize::MAX` if that is more.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The alignment that was asked for.
    pub fn align(&self) -> usize {
        self.align
    }

    /// The bytes that were left: in the current block or, where a limit or the block size is the
    /// cause, the most that it allows.
    pub fn available(&self) -> usize {
        self.available
    }

    /// Gives the value back.
    pub fn into_value(self) -> T {
        self.value
    }
}

impl<T> fmt::Debug for ArenaError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArenaError")
            .field("kind", &self.kind)
            .field("size", &self.size)
            .field("align", &self.align)
            .field("available", &self.available)
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Display for ArenaError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.kind {
            ArenaErrorKind::TooLarge => "the size is too large for this machine, and the arena has",
            ArenaErrorKind::Full => "the arena has",
            ArenaErrorKind::LimitReached => "under its limit the arena has",
            ArenaErrorKind::Oversized => "the arena is strict, and an empty block has",
            ArenaErrorKind::OutOfMemory => "the backing allocator refused, and the arena has",
            ArenaErrorKind::TooMany => {
                let (count, limit) = (self.size, self.available);
                return write!(f, "cannot reserve {count} arenas: the limit is {limit}");
            }
            ArenaErrorKind::Format => {
                return write!(f, "formatting failed after {} bytes", self.size);
            }
        };
        write!(
            f,
            "cannot allocate {} bytes aligned to {}: {cause} {} bytes left",
            self.size, self.align, self.available
        )
    }
}

impl<T> Error for ArenaError<T> {}
