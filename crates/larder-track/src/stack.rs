//! A call stack, and how it is shown.

use std::fmt;

use super::internal;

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

/// The caller's return addresses as they are in memory, and how many there were.
#[cfg(all(feature = "stacks", target_os = "linux", target_arch = "x86_64"))]
#[inline(always)]
pub fn return_addresses(out: &mut [usize]) -> usize {
    let walk = |start: &unwind::Start| internal::run(|| start.return_addresses(out));
    unwind::Start::with(CAPACITY, walk).unwrap_or(0)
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

    /// The caller's stack, in the tracker's own memory.
    #[inline(always)]
    pub fn here() -> Self {
        internal::run(Self::current).unwrap_or_default()
    }

    pub fn calls(&self) -> Vec<Call> {
        #[cfg(feature = "stacks")]
        return internal::run(|| super::names::calls(&self.addresses)).unwrap_or_default();
        #[cfg(not(feature = "stacks"))]
        Vec::new()
    }

    pub fn bits(&self) -> &[u64] {
        #[cfg(feature = "stacks")]
        return Address::all_bits(&self.addresses);
        #[cfg(not(feature = "stacks"))]
        &[]
    }

    pub fn from_bits(_bits: &[u64]) -> Self {
        Self {
            #[cfg(feature = "stacks")]
            addresses: _bits.iter().copied().map(Address::from_bits).collect(),
        }
    }

    /// Writes a line for each of its calls.
    pub fn show<C: fmt::Display>(
        &self,
        f: &mut fmt::Formatter<'_>,
        calls: impl FnOnce() -> Vec<C>,
    ) -> fmt::Result {
        if self.bits().is_empty() {
            return write!(f, "    (no stack)");
        }
        let mut separator = "";
        for call in calls() {
            write!(f, "{}    {call}", std::mem::replace(&mut separator, "\n"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.show(f, || self.calls())
    }
}

/// One call in a [`Stack`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub text: String,
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub module: Option<String>,
    pub offset: u64,
}

impl Call {
    /// One that has no names.
    pub fn bare(module: Option<String>, offset: u64) -> Self {
        Self {
            text: match &module {
                Some(module) => format!("{module}+{offset:#x}"),
                None => format!("{offset:#x}"),
            },
            function: None,
            file: None,
            line: None,
            module,
            offset,
        }
    }

    /// What lies at an address, innermost first: all but the last were inlined. Outside the known
    /// modules there is nothing.
    ///
    /// # Safety
    ///
    /// A module that holds the address stays loaded meanwhile.
    pub unsafe fn at(_address: usize) -> Vec<Self> {
        #[cfg(feature = "stacks")]
        // SAFETY: passed on to the caller.
        return internal::run(|| unsafe { super::names::calls_at(_address) }).unwrap_or_default();
        #[cfg(not(feature = "stacks"))]
        Vec::new()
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
