//! The records of a capture. Times are microseconds since tracking started.
//!
//! The order and types of these fields are the file format. A new field goes at the end of its
//! record, and `file::chunk` pads a record that lacks it, so that older files still open.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{FrameTime, Histogram, ThreadRow};

/// Running totals. A reallocation counts as one free and one allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Blocks allocated.
    pub allocations: u64,
    /// Blocks freed.
    pub frees: u64,
    /// Bytes allocated.
    pub allocated_bytes: u64,
    /// Bytes freed.
    pub freed_bytes: u64,
}

impl Counts {
    /// Counts with the given figures.
    pub const fn new(allocations: u64, frees: u64, allocated_bytes: u64, freed_bytes: u64) -> Self {
        Self {
            allocations,
            frees,
            allocated_bytes,
            freed_bytes,
        }
    }

    /// Blocks allocated and not freed.
    pub fn live_blocks(&self) -> u64 {
        self.allocations.saturating_sub(self.frees)
    }

    /// Bytes allocated and not freed.
    pub fn live_bytes(&self) -> u64 {
        self.allocated_bytes.saturating_sub(self.freed_bytes)
    }

    /// Adds `other`, stopping at the largest figure.
    #[doc(hidden)]
    pub fn add(&mut self, other: &Self) {
        self.allocations = self.allocations.saturating_add(other.allocations);
        self.frees = self.frees.saturating_add(other.frees);
        self.allocated_bytes = self.allocated_bytes.saturating_add(other.allocated_bytes);
        self.freed_bytes = self.freed_bytes.saturating_add(other.freed_bytes);
    }
}

/// Figures of the whole process, in usable bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Totals {
    /// Running totals.
    pub counts: Counts,
    /// The most bytes live at once.
    pub peak_bytes: u64,
    /// Bytes asked for by the live blocks that were allocated at level `full`.
    pub requested_bytes: u64,
    /// Events that could not be recorded.
    pub untracked: u64,
    /// The tracker's own memory, which is in no other figure.
    pub tracker_bytes: u64,
    /// Faults seen, whether listed or not.
    pub faults: u64,
    /// When these figures were taken.
    pub time_us: u64,
}

/// Figures of one category, in usable bytes. Its id is its index in the list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Category {
    /// The name given to its scopes.
    pub name: String,
    /// Running totals of its own heap blocks, without those of the categories nested in it.
    pub counts: Counts,
    /// The most bytes live at once, with those of nested categories and those charged to any of them.
    pub peak_bytes: u64,
    /// Bytes asked for by its own live blocks that were allocated at level `full`.
    pub requested_bytes: u64,
    /// Its budget in bytes.
    pub budget: Option<u64>,
}

/// The threads behind the figures of the whole process, or of one category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Threads {
    /// How many allocated or freed. One that began after another had ended may not count again.
    pub count: u64,
    /// How far the peak may be from the truth, since threads add their counts to it in batches.
    pub peak_error: u64,
}

/// An executable or shared library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Module {
    /// Where it was loaded from.
    pub path: String,
    /// What tells its build from others; empty if it has nothing of the kind. That is an ELF file's
    /// GNU build ID, a Mach-O file's UUID, and a PE file's PDB signature and age, or else its time
    /// stamp and size.
    pub build_id: Vec<u8>,
}

/// A return address.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[non_exhaustive]
pub struct Address {
    /// The module's id; none for code outside any module, such as a JIT compiler's.
    pub module: Option<u32>,
    /// The address as an ELF file counts it, or from the start of a PE or Mach-O image. Without a
    /// module it is the absolute one.
    pub offset: u64,
}

impl Address {
    /// The address `offset` of `module`.
    pub const fn new(module: Option<u32>, offset: u64) -> Self {
        Self { module, offset }
    }
}

/// Figures of one site, in requested bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SiteStats {
    /// Running totals.
    pub counts: Counts,
    /// The most blocks live at once.
    pub peak_blocks: u64,
    /// The most bytes live at once.
    pub peak_bytes: u64,
    /// The smallest request.
    pub min_size: u64,
    /// The largest request.
    pub max_size: u64,
    /// Allocations, by the bit length of their size.
    pub sizes: Histogram,
    /// Allocations that were reallocations.
    pub reallocs: u64,
    /// The most times that one block was reallocated.
    pub longest_realloc_chain: u64,
    /// Blocks freed in the frame that allocated them.
    pub freed_in_frame: u64,
    /// Blocks freed by the thread that allocated them.
    pub freed_on_thread: u64,
    /// Frees, by the bit length of the block's lifetime in frames.
    pub lifetimes: Histogram,
    /// The sum of the freed blocks' lifetimes, in milliseconds.
    pub lifetime_ms: u64,
    /// The allocating threads: a bit for each thread number modulo 64.
    pub threads: u64,
    /// What its samples show of how its blocks gather. All zero if it has none, or in an older capture.
    pub overlap: Overlap,
}

/// How often a site's samples were live together. Only those of one thread and frame are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overlap {
    /// How many samples were taken.
    pub samples: u64,
    /// The sum of the chances that they had, in units of 2⁻²⁰.
    pub chances: u64,
    /// How many pairs of them were live together.
    pub pairs: u64,
    /// The most that were live at once.
    pub most: u64,
}

/// A frame or a time slice. Slices run until the first frame mark. Updates number both alike, but a
/// capture adds the slices to its frame 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Frame {
    /// It was ended by the clock, not by a frame mark.
    pub is_slice: bool,
    /// When it ended.
    pub end_us: u64,
    /// What happened in it, in usable bytes.
    pub counts: Counts,
    /// Bytes live at its end.
    pub live_bytes: u64,
    /// How many further frames this record stands for. Zero until a capture reaches its cap.
    pub merged: u64,
    /// The most bytes live in it, to within what threads hold back from the shared sums. Zero in an
    /// older capture.
    pub peak_bytes: u64,
    /// Where its time went.
    pub time: FrameTime,
}

impl Frame {
    /// Makes it stand for the frames of `later` too.
    #[doc(hidden)]
    pub fn absorb(&mut self, later: &Self) {
        self.counts.add(&later.counts);
        self.time.add(&later.time);
        self.merged = self.merged.saturating_add(later.weight());
        self.peak_bytes = self.peak_bytes.max(later.peak_bytes);
        (self.end_us, self.live_bytes) = (later.end_us, later.live_bytes);
    }

    /// How many frames it stands for.
    pub(crate) fn weight(&self) -> u64 {
        self.merged.saturating_add(1)
    }
}

/// What categories and sites did over a stretch of time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    /// The numbers of the frames it touches.
    pub frames: Range<u64>,
    /// When it began.
    pub start_us: u64,
    /// When it ended.
    pub end_us: u64,
    /// The categories that changed.
    pub categories: Vec<Row>,
    /// The sites that changed.
    pub sites: Vec<Row>,
    /// How its sites were sampled, at the sparsest.
    pub sampling: Sampling,
    /// The threads that allocated.
    pub threads: Vec<ThreadRow>,
    /// The categories whose charges changed, as those were at its end. Before its first row a category has none.
    pub charges: Vec<crate::ChargeRow>,
}

/// How sparsely blocks were sampled. Each had the better of the two chances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sampling {
    /// The mean bytes between samples. Zero if only the capture's interval is known.
    pub bytes: u64,
    /// The mean blocks between samples. One means every block, and zero that only bytes counted.
    pub blocks: u64,
}

impl Sampling {
    /// No block is left out.
    pub const EVERY_BLOCK: Self = Self::new(1, 1);

    /// Sampling with these intervals.
    pub const fn new(bytes: u64, blocks: u64) -> Self {
        Self { bytes, blocks }
    }

    /// What holds for two stretches of time together.
    pub(crate) fn sparser(self, other: Self) -> Self {
        let longer = |a: u64, b: u64| if a.min(b) == 0 { 0 } else { a.max(b) };
        Self::new(
            longer(self.bytes, other.bytes),
            longer(self.blocks, other.blocks),
        )
    }
}

impl Window {
    /// At least one, whatever a file says.
    pub(crate) fn frame_count(&self) -> u64 {
        self.frames.end.saturating_sub(self.frames.start).max(1)
    }
}

/// What one category or site did in a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// The category's or site's id.
    pub id: u32,
    /// What happened in the window.
    pub counts: Counts,
    /// Blocks live at the window's end.
    pub live_blocks: u64,
    /// Bytes live at the window's end.
    pub live_bytes: u64,
    /// Blocks freed in the frame that allocated them.
    pub freed_in_frame: u64,
}

/// A named moment, such as "level 2 loaded".
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mark {
    /// Its name.
    pub name: String,
    /// The number of the frame it fell in.
    pub frame: u64,
    /// When it was made.
    pub time_us: u64,
}

/// A misuse that the tracker caught.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// What went wrong, in words.
    pub kind: String,
    /// The block's address.
    pub address: u64,
    /// The block's size, if known.
    pub size: u64,
    /// The number of the frame it fell in.
    pub frame: u64,
    /// Where it happened.
    pub stack: Vec<Address>,
    /// Where the block was allocated; empty if unknown.
    pub allocated_at: Vec<Address>,
    /// Where the block was freed; empty if unknown, or if it was not.
    pub freed_at: Vec<Address>,
    /// What more is known, in words; often empty.
    pub detail: String,
}

/// The last figures that an allocator's owner published, in bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pool {
    /// Tells pools of one name apart.
    pub id: u32,
    /// Its name.
    pub name: String,
    /// It has been dropped.
    pub closed: bool,
    /// All that it can hold.
    pub capacity: u64,
    /// What it holds.
    pub used: u64,
    /// The most it has held.
    pub peak: u64,
    /// Its largest free run.
    pub largest_free: u64,
    /// Requests it refused.
    pub failures: u64,
    /// Requests it passed on to another allocator.
    pub overflows: u64,
    /// How many of those were in the last frame, if it is reset every frame.
    pub frame_overflows: u64,
    /// Its block map.
    pub map: Vec<Run>,
    /// A zone's estimate of the capacity that it needs. Zero for other pools.
    pub enough: u64,
}

/// Neighbouring blocks of a pool in one state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The offset of its first byte.
    pub start: u64,
    /// Its length in bytes.
    pub len: u64,
    /// The state of its blocks.
    pub state: BlockState,
}

/// The state of a pool's block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum BlockState {
    /// Available.
    #[default]
    Free,
    /// In use, but may be evicted.
    Purgeable,
    /// In use, and may neither move nor go.
    Pinned,
    /// In use. A state from a later version reads as this.
    #[serde(other)]
    Used,
}

/// The process that was recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Process {
    /// Its process ID.
    pub pid: u32,
    /// Its command line.
    pub command: Vec<String>,
    /// When the recording began, in seconds since 1970.
    pub started_at: u64,
    /// A random number that all processes of one run share. Zero if unknown.
    pub run: u64,
    /// The IDs of the run's other processes that left captures, if `larder run` has listed them.
    pub children: Vec<u32>,
    /// The highest resident size of this process or any that it waited for, captured or not, if
    /// `larder run` has noted it. Otherwise zero.
    pub run_peak_resident_bytes: u64,
}

/// The process's memory at one moment, in bytes. A figure that is unknown is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sample {
    /// When it was taken.
    pub time_us: u64,
    /// The resident size of the whole process.
    pub resident_bytes: u64,
    /// What the heap holds from the system, live or kept for reuse.
    pub heap_bytes: u64,
    /// What the tracker counts as live.
    pub live_bytes: u64,
    /// The tracker's own memory.
    pub tracker_bytes: u64,
    /// The part of `resident_bytes` that no file backs.
    pub anonymous_bytes: u64,
    /// The part of `heap_bytes` that is resident. If it is unknown, so are the next two.
    pub resident_heap_bytes: u64,
    /// The part of `live_bytes` that is resident.
    pub resident_live_bytes: u64,
    /// The part of `tracker_bytes` that is resident, and what is of the library of `larder run`.
    pub resident_tracker_bytes: u64,
    /// The most that `resident_bytes` has been so far.
    pub peak_resident_bytes: u64,
    /// The most that `heap_bytes` has been so far.
    pub peak_heap_bytes: u64,
    /// The most that `live_bytes` has been so far.
    pub peak_live_bytes: u64,
    /// How far the tracker's own heap is below its peak.
    pub released_tracker_bytes: u64,
    /// The part of `resident_tracker_bytes` that is the code of the library of `larder run`.
    pub tracker_code_bytes: u64,
}

/// The names of one return address.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Symbol {
    /// The address.
    pub address: Address,
    /// Innermost first: all but the last were inlined.
    pub locations: Vec<Location>,
}

/// A place in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Location {
    /// The function's demangled name.
    pub function: Option<String>,
    /// The source file.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
}

/// How many records were left out at a capture's caps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dropped {
    /// Marks.
    pub marks: u64,
    /// Pools.
    pub pools: u64,
}
