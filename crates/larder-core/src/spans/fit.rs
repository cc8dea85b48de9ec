//! Choosing a free run for a request, and cutting the request out of it.

use core::hint::select_unpredictable;

use super::bins::{bin_above, bin_of};
use super::{NodeId, Spans, USED};

/// How many of the closest free runs are tried for an aligned request, before one is taken that is
/// sure to hold it.
const CLOSE_TRIES: usize = 3;

impl Spans {
    /// A free run that holds a request, found in constant time. It may overlook one that only just does.
    #[inline(always)]
    pub(crate) fn find(&self, size: u64, align: u64) -> Option<NodeId> {
        Some(self.bins.head(self.find_bin(size, align)?))
    }

    /// A bin whose first run holds a request.
    #[inline(always)]
    fn find_bin(&self, size: u64, align: u64) -> Option<usize> {
        let mut bin = bin_of(size);
        for _ in 0..CLOSE_TRIES {
            bin = self.bins.first_from(bin)?;
            if self[self.bins.head(bin)].can_hold(size, align) {
                return Some(bin);
            }
            bin += 1;
        }
        self.bins
            .first_from(bin_above(size.checked_add(align - 1)?))
    }

    /// Looks at each run that [`Self::find`] may overlook.
    #[cold]
    pub(crate) fn search(&self, size: u64, align: u64) -> Option<NodeId> {
        self.search_first(usize::MAX, size, align)
    }

    /// As [`Self::search`], but gives up after `tries` runs.
    pub(crate) fn search_first(&self, tries: usize, size: u64, align: u64) -> Option<NodeId> {
        (self.filled_bins(bin_of(size)))
            .flat_map(|bin| self.listed(bin))
            .take(tries)
            .find(|&id| self[id].can_hold(size, align))
    }

    /// Makes a used run of the first aligned part of a free one that can hold it, and returns its offset.
    /// The node stays the same, and two spare ones may be needed.
    #[inline(always)]
    pub(crate) fn take(&mut self, id: NodeId, size: u64, align: u64, tag: u32) -> u64 {
        let offset = self[id].offset + self[id].padding(align);
        self.take_at(id, offset, size, tag);
        offset
    }

    /// Like [`Self::take`], for any part of the free run.
    #[inline(always)]
    pub(crate) fn take_at(&mut self, id: NodeId, offset: u64, size: u64, tag: u32) {
        self.unlist(id);
        self.carve(id, offset, size, tag);
    }

    /// Takes a request from a free run of the one span, if any can hold it, and returns its node and
    /// offset. Two spare nodes may be needed.
    ///
    /// It goes to the end of the run that leaves less padding, which makes fewer slivers. The run at
    /// the span's `end` is always cut from below, so that growth lengthens what is left of it.
    #[inline(always)]
    pub(crate) fn take_snug(
        &mut self,
        end: NodeId,
        size: u64,
        align: u64,
        tag: u32,
    ) -> Option<(NodeId, u64)> {
        let id = match self.find_bin(size, align) {
            Some(bin) => self.pop(bin),
            None => self.search(size, align).inspect(|&id| self.unlist(id))?,
        };
        let hole = &self[id];
        let highest = hole.end() - size;
        let (below, above) = (hole.padding(align), highest & (align - 1));
        let is_high = (above < below) & (hole.after != end);
        let offset = select_unpredictable(is_high, highest - above, hole.offset + below);
        self.carve(id, offset, size, tag);
        Some((id, offset))
    }

    /// Makes a used run of part of an unlisted free one, and lists the rest.
    #[inline(always)]
    fn carve(&mut self, id: NodeId, offset: u64, size: u64, tag: u32) {
        let hole = self[id];
        let (padding, rest) = (offset - hole.offset, hole.end() - offset - size);
        let node = &mut self[id];
        (node.offset, node.size, node.next, node.previous_or_tag) = (offset, size, USED, tag);
        if padding > 0 {
            let front = self.insert(hole.before, id, hole.offset, padding);
            self.list(front, padding);
        }
        if rest > 0 {
            let back = self.insert(id, hole.after, offset + size, rest);
            self.list(back, rest);
        }
    }
}
