//! What the process has mapped, and the program's calls that change it. Only Linux tells.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "none.rs")]
mod native;

use std::ops::Range;

#[cfg(target_os = "linux")]
pub(crate) use native::{DESCRIPTOR_BYTES, in_descriptor, note_end_of_own_threads, note_own_stack};
pub use native::{Reader, cpu_time, resident_estimate, watch};
#[cfg(larder_posix)]
pub(crate) use native::{on_own_stack, own};

/// What a region holds, as far as the system says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// No file backs it, or only one that has no name.
    Memory,
    File,
    Stack,
    /// That of one of Larder's own threads, or one that it keeps for deep calls.
    LardersStack,
    Code,
    Data,
}

/// Neighbouring addresses with one content.
#[derive(Debug)]
pub struct Region {
    pub range: Range<usize>,
    pub content: Content,
    /// The file's or the module's.
    pub path: std::rc::Rc<str>,
    /// Where a [`Probe`](crate::residency::Probe) is not exact: how many bytes are resident.
    pub resident: Option<usize>,
}

/// What the program asked to have mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    Memory,
    /// Addresses that cannot be read or written yet.
    Reserved,
    /// Memory whose pages were given back. The program may use it again with no call.
    Discarded,
    File,
    /// Such as a graphics card's memory.
    Device,
}

/// What is known of a change before the system makes it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Before {
    /// How many mappings the watcher had heard of. Later ones may reuse the addresses.
    pub serial: u64,
    /// How many of the bytes that go were resident.
    pub resident: usize,
}

/// One call of the program's. Either range may be empty.
pub struct Change {
    pub old: Range<usize>,
    /// It replaces whatever was there.
    pub new: Range<usize>,
    /// Without one, it is that of the old range.
    pub backing: Option<Backing>,
    pub before: Before,
}

/// All are called on the program's thread, maybe in a signal handler, and keep `errno`.
pub struct Watcher {
    /// The call is about to be made, and would lose the pages of this range.
    pub before: fn(Range<usize>) -> Before,
    /// The call has succeeded.
    pub after: fn(&Change),
    /// A call has committed or decommitted a range, which has this backing now unless it is a file's.
    pub committed: fn(Range<usize>, Backing),
}
