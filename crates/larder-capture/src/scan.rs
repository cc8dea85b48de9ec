//! What a recording's scans of memory found. It holds sizes and sites, and nothing that derives
//! from the program's data.

use serde::{Deserialize, Serialize};

use crate::limits;

/// The memory that one site wasted in one way, at one moment. Sizes are requested bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Waste {
    /// The site's id.
    pub site: u32,
    /// How many of its blocks this is about.
    pub blocks: u64,
    /// Their size.
    pub block_bytes: u64,
    /// What could be saved.
    pub bytes: u64,
    /// For duplicates, the site of the oldest block with the same contents.
    pub original: Option<u32>,
    /// When it was seen.
    pub time_us: u64,
    /// Whether it was seen only as the recording ended.
    pub only_at_end: bool,
}

/// The findings of all scans so far. Each list has a site once at most.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scan {
    /// Large blocks that were mostly never written.
    pub untouched: Vec<Waste>,
    /// Blocks with the same contents as an older one.
    pub duplicate: Vec<Waste>,
    /// Blocks that nothing points to.
    pub unreachable: Vec<Waste>,
    /// Blocks that keep nearly empty pages in use.
    pub fragmentation: Vec<Waste>,
    /// What could not be looked for, and why, in words.
    pub gaps: Vec<String>,
    /// Blocks that nothing in memory points to, but that registers may hold.
    #[doc(hidden)]
    pub withheld: Vec<Waste>,
}

const GAPS: usize = 16;

impl Scan {
    /// All the lists.
    #[doc(hidden)]
    pub fn lists(&mut self) -> [&mut Vec<Waste>; 5] {
        [
            &mut self.untouched,
            &mut self.duplicate,
            &mut self.unreachable,
            &mut self.fragmentation,
            &mut self.withheld,
        ]
    }

    pub(crate) fn sites(&self) -> impl Iterator<Item = u32> {
        let all = (self.untouched.iter().chain(&self.duplicate))
            .chain(self.unreachable.iter().chain(&self.fragmentation))
            .chain(&self.withheld);
        all.flat_map(|it| [Some(it.site), it.original]).flatten()
    }

    /// Keeps the largest findings.
    pub(crate) fn trim(&mut self) {
        for list in self.lists() {
            list.sort_by_key(|it| std::cmp::Reverse(it.bytes));
            list.truncate(limits::WASTEFUL_SITES);
        }
        self.gaps.truncate(GAPS);
        for gap in &mut self.gaps {
            gap.truncate(gap.floor_char_boundary(limits::TEXT_BYTES));
        }
    }
}
