//! A call stack, and how it is shown.

use std::fmt;

use super::{internal, remote};

#[cfg(feature = "stacks")]
use super::settings::MAX_STACK_DEPTH;
#[cfg(feature = "stacks")]
use larder_unwind::{self as unwind, Address};

/// The most frames of Larder's own that stand above the program's in an optimised build.
#[cfg(feature = "stacks")]
const OWN_FRAMES: usize = if cfg!(debug_assertions) { 16 } else { 3 };
/// The `guard` level adds these.
#[cfg(feature = "stacks")]
pub(super) const GUARD_FRAMES: usize = 1;
#[cfg(feature = "stacks")]
pub(super) const CAPACITY: usize = MAX_STACK_DEPTH + OWN_FRAMES + GUARD_FRAMES;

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
        match remote::host() {
            Some(host) => host.stack_here(),
            None => internal::run(Self::current).unwrap_or_default(),
        }
    }

    /// Its calls, with those that were inlined and without Larder's own. Functions, files and lines
    /// need the `symbols` feature; the first use reads the modules' debug information.
    pub fn calls(&self) -> Vec<Call> {
        if let Some(host) = remote::host() {
            return host.calls(self);
        }
        #[cfg(feature = "stacks")]
        return internal::run(|| super::names::calls(&self.addresses)).unwrap_or_default();
        #[cfg(not(feature = "stacks"))]
        Vec::new()
    }

    pub(super) fn bits(&self) -> &[u64] {
        #[cfg(feature = "stacks")]
        return Address::all_bits(&self.addresses);
        #[cfg(not(feature = "stacks"))]
        &[]
    }

    pub(super) fn from_bits(_bits: &[u64]) -> Self {
        Self {
            #[cfg(feature = "stacks")]
            addresses: _bits.iter().copied().map(Address::from_bits).collect(),
        }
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
        if self.is_empty() {
            return write!(f, "    (no stack)");
        }
        let mut separator = "";
        for call in self.calls() {
            write!(f, "{}    {call}", std::mem::replace(&mut separator, "\n"))?;
        }
        Ok(())
    }
}

/// One call in a [`Stack`]. Displaying it gives as much as is known, on one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub(super) text: String,
    pub(super) function: Option<String>,
    pub(super) file: Option<String>,
    pub(super) line: Option<u32>,
    pub(super) module: Option<String>,
    pub(super) offset: u64,
}

impl Call {
    /// The calling function's name.
    pub fn function(&self) -> Option<&str> {
        self.function.as_deref()
    }

    /// Its source file.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line in that file.
    pub fn line(&self) -> Option<u32> {
        self.line
    }

    /// The path of its executable or library.
    pub fn module(&self) -> Option<&str> {
        self.module.as_deref()
    }

    /// The return address, as the module's file counts it.
    pub fn offset(&self) -> u64 {
        self.offset
    }
}

/// A name cannot bring control characters to a terminal.
impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |c: char| if c.is_control() { '\u{fffd}' } else { c };
        self.text
            .chars()
            .try_for_each(|c| fmt::Write::write_char(f, plain(c)))
    }
}
