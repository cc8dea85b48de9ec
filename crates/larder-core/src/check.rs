//! What an allocator's `check` reports.

use core::error::Error;
use core::fmt;

/// The first broken invariant that a check found. It means that memory has been corrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckError {
    invariant: &'static str,
}

impl CheckError {
    /// For Larder's own crates.
    #[doc(hidden)]
    pub fn unless(holds: bool, invariant: &'static str) -> Result<(), Self> {
        if holds {
            Ok(())
        } else {
            Err(Self { invariant })
        }
    }

    /// For Larder's own crates.
    #[doc(hidden)]
    pub fn invariant(&self) -> &'static str {
        self.invariant
    }
}

impl fmt::Display for CheckError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "broken invariant: {}", self.invariant)
    }
}

impl Error for CheckError {}
