//! Verifies the spans' invariants.

use core::ops::Range;

use super::bins::{END, bin_of};
use super::{NodeId, Spans};
use crate::CheckError;

impl Spans {
    /// Takes each span's end node, and the offsets that it should cover.
    pub(crate) fn check(
        &self,
        spans: impl IntoIterator<Item = (NodeId, Range<u64>)>,
    ) -> Result<(), CheckError> {
        let (mut linked, mut free) = (0, 0);
        for (end, offsets) in spans {
            let (mut previous, mut offset) = (end, offsets.start);
            for (id, node) in self.runs(end).chain([(end, &self[end])]) {
                CheckError::unless(node.before == previous, "neighbours are linked both ways")?;
                CheckError::unless(
                    node.offset == offset && (node.size == 0) == (id == end),
                    "each run starts where the one before ends",
                )?;
                let is_merged = node.is_used() || self[previous].is_used();
                CheckError::unless(is_merged, "free neighbours are merged")?;
                (previous, offset) = (id, node.end());
                linked += 1;
                free += usize::from(!node.is_used());
            }
            CheckError::unless(offset == offsets.end, "the runs cover their span")?;
        }
        let is_right = self.bins.is_bitmap_right();
        CheckError::unless(is_right, "the bitmap says which bins are empty")?;
        let mut listed = 0;
        for bin in self.filled_bins(0) {
            let mut previous = END;
            for id in self.listed(bin) {
                let node = &self[id];
                let belongs = !node.is_used() && bin_of(node.size) == bin;
                CheckError::unless(belongs, "a bin holds free runs of its size")?;
                CheckError::unless(
                    node.previous_or_tag == previous,
                    "a bin is linked both ways",
                )?;
                (previous, listed) = (id, listed + 1);
            }
        }
        CheckError::unless(listed == free, "each free run is in one bin")?;
        let all = self.nodes.len().saturating_sub(1);
        CheckError::unless(linked + self.spare_count == all, "no node is lost")
    }
}
