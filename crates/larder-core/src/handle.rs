//! Why a handle was refused.

use core::error::Error;
use core::fmt;

/// Why an arena or a pool refused a handle. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HandleError {
    /// Its frame or level has ended, or its value has been freed.
    Stale,
    /// It comes from another arena or pool.
    Foreign,
    /// It is the default handle, which names no value.
    Unset,
}

impl fmt::Display for HandleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stale => "the handle is stale: its frame or level has ended, or it was freed",
            Self::Foreign => "the handle belongs to another arena or pool",
            Self::Unset => "the handle has not been set",
        })
    }
}

impl Error for HandleError {}
