//! Positions that an arena can be rewound to.

use core::error::Error;
use core::fmt;

use crate::id::AllocatorId;

/// How much of an arena was in use at some moment. Restoring it frees all that came later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    arena: AllocatorId,
    is_back: bool,
    used: usize,
}

impl Mark {
    #[inline(always)]
    pub(super) fn new(arena: AllocatorId, is_back: bool, used: usize) -> Self {
        Self {
            arena,
            is_back,
            used,
        }
    }

    /// For the C API: the arena's number, and the bytes in use.
    #[doc(hidden)]
    pub fn __to_parts(self) -> (u64, u64) {
        (self.arena.number().into(), self.used as u64)
    }

    /// For the C API: the mark that had those parts, if it is of the same arena as this one.
    #[doc(hidden)]
    pub fn __with_parts(self, arena: u64, used: u64) -> Result<Self, MarkError> {
        if arena != self.__to_parts().0 {
            return Err(MarkError::Foreign);
        }
        let used = used.try_into().map_err(|_| MarkError::Stale)?;
        Ok(Self { used, ..self })
    }

    /// The bytes that stay in use on going back from `now` to this mark.
    #[inline(always)]
    pub(super) fn used_before(self, now: Self) -> Result<usize, MarkError> {
        if (self.arena, self.is_back) != (now.arena, now.is_back) {
            Err(MarkError::Foreign)
        } else if self.used > now.used {
            Err(MarkError::Stale)
        } else {
            Ok(self.used)
        }
    }
}

/// Why a mark was not restored. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MarkError {
    /// The mark is another arena's, or the other end's.
    Foreign,
    /// The arena has been rewound to before the mark.
    Stale,
}

impl fmt::Display for MarkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Foreign => "the mark belongs to another arena, or to its other end",
            Self::Stale => "the arena has already been rewound to before the mark",
        })
    }
}

impl Error for MarkError {}
