//! Verifies the spans' invariants.

use core::iter;
use core::ops::Range;

use super::bins::bin_of;
use super::{NO_RANGE, Node, NodeId, Spans};
use crate::CheckError;

impl Spans {
    /// Takes each span's head, the offsets that it should cover, and whether it is open.
    pub(crate) fn check(
        &self,
        spans: impl IntoIterator<Item = (NodeId, Range<u64>, bool)>,
    ) -> Result<(), CheckError> {
        let (mut linked, mut open) = (0, 0);
        for (head, offsets, is_open) in spans {
            let covers =
                self[head].end.get() == offsets.start && self[head].offset() == offsets.end;
            CheckError::unless(covers, "the ranges and gaps cover their span")?;
            for node in self.ranges(head).chain([&self[head]]) {
                let is_linked = node.after.get().before.get().id() == node.id();
                CheckError::unless(is_linked, "neighbours are linked both ways")?;
                let is_range = node.tag() != NO_RANGE && node.offset() < node.end.get();
                CheckError::unless(is_range != (node.id() == head), "no range is empty")?;
                let is_due = is_open && node.gap.get() > 0;
                CheckError::unless(
                    self.is_listed(node) == is_due,
                    "just the open gaps are listed",
                )?;
                (linked, open) = (linked + 1, open + usize::from(is_due));
            }
        }
        let is_filled = |bin: usize| (self.heads.get(bin)).is_some_and(|it| it.get() != self.sink);
        let is_right = self.filled.is_right(is_filled);
        CheckError::unless(is_right, "the bitmap says which bins are empty")?;
        let mut listed = 0;
        for bin in self.filled_bins(0) {
            for node in self.listed(bin) {
                let bins = [bin_of(node.gap.get().max(1)), node.bin.get().into()];
                CheckError::unless(bins == [bin; 2], "a bin holds gaps of its size")?;
                let is_linked = Node::follow(&node.back.get()).id() == node.id();
                CheckError::unless(is_linked, "a bin is linked both ways")?;
                listed += 1;
            }
        }
        CheckError::unless(listed == open, "each open gap is in one bin")?;
        let spares = iter::successors(Some(self.spare), |node| Some(node.after.get()));
        let spares = spares.take_while(|&node| node != self.sink).count();
        let all = linked + spares + self.retired + 1;
        CheckError::unless(all == self.nodes.len() as usize, "no node is lost")
    }
}
