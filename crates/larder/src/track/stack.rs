//! A call stack, and how it is shown.

use std::fmt;

#[cfg(feature = "stacks")]
use super::settings::MAX_STACK_DEPTH;
#[cfg(feature = "stacks")]
use super::unwind::{self, Address};

/// The most frames of Larder's own that stand above the program's in an optimised build.
#[cfg(feature = "stacks")]
const OWN_FRAMES: usize = if cfg!(debug_assertions) { 16 } else { 3 };
#[cfg(feature = "stacks")]
pub(super) const CAPACITY: usize = MAX_STACK_DEPTH + OWN_FRAMES;

/// A call stack, innermost call first. It is empty without the `stacks` feature.
///
/// Displaying it gives a line for each call: with the `symbols` feature, the function, file and
/// line where they are known, and otherwise the module and offset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stack {
    #[cfg(feature = "stacks")]
    pub(super) addresses: Vec<Address>,
}

/// How many frames to capture.
#[cfg(feature = "stacks")]
#[inline]
pub(super) fn depth(is_resize: bool) -> usize {
    // An allocation has one frame fewer. Each frame too many multiplies the number of sites.
    super::settings::STACK_DEPTH.get() + OWN_FRAMES - usize::from(!is_resize)
}

/// Calls `read` with the caller's stack. The thread is inside the tracker, and holds none of its locks.
#[cfg(feature = "stacks")]
#[inline(always)]
pub(super) fn with_current<R>(read: impl FnOnce(&[Address]) -> R) -> R {
    let mut buffer = [Address::default(); CAPACITY];
    let wanted = &mut buffer[..depth(true)];
    let len = unwind::capture(wanted).len;
    read(&wanted[..len])
}

impl Stack {
    /// The thread is inside the tracker, and holds none of its locks.
    #[inline(always)]
    pub(super) fn current() -> Self {
        Self {
            #[cfg(feature = "stacks")]
            addresses: with_current(<[Address]>::to_vec),
        }
    }

    /// The caller's stack, in the tracker's own memory. Not a stable interface.
    #[doc(hidden)]
    #[inline(never)]
    pub fn __here() -> Self {
        super::internal::run(Self::current).unwrap_or_default()
    }

    /// How many calls it holds, Larder's own among them.
    pub fn len(&self) -> usize {
        #[cfg(feature = "stacks")]
        return self.addresses.len();
        #[cfg(not(feature = "stacks"))]
        0
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[cfg(feature = "stacks")]
        if !self.is_empty() {
            let text = super::internal::run(|| super::names::describe(&self.addresses));
            return f.write_str(&text.unwrap_or_default());
        }
        write!(f, "    (no stack)")
    }
}
