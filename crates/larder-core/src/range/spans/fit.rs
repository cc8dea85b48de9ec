//! Choosing a gap for a request, cutting the request out of it, and giving it back.

use core::hint::select_unpredictable;

use super::bins::bin_of;
use super::{Link, NodeId, Spans};

/// How many of the closest gaps are tried for an aligned request, before one is taken that is sure
/// to hold it.
const CLOSE_TRIES: usize = 3;

/// A range that has just been taken.
#[derive(Clone, Copy)]
pub(crate) struct Taken {
    pub(crate) id: NodeId,
    pub(crate) generation: u32,
    pub(crate) offset: u64,
}

impl Spans {
    /// A node whose gap holds a request, found in constant time. It may overlook one that only just does.
    #[inline(always)]
    fn find(&self, size: u64, align: u64) -> Option<Link> {
        // SAFETY: a bin is marked as filled only after its head has been written.
        let first_in = |bin| unsafe { self.heads.get_unchecked::<usize>(bin).get() };
        let mut bin = self.filled.first_from(bin_of(size))?;
        for tries in 1.. {
            if first_in(bin).room(align) >= size {
                break;
            }
            if tries == CLOSE_TRIES {
                bin = self
                    .filled
                    .first_after(bin_of(size.checked_add(align - 1)?))?;
                break;
            }
            bin = self.filled.first_after(bin)?;
        }
        Some(first_in(bin))
    }

    /// Takes a request in constant time, if a gap is found for it. There is a spare node.
    #[inline(always)]
    pub(crate) fn take(&mut self, size: u64, align: u64, tag: u32) -> Option<Taken> {
        Some(self.cut(self.find(size, align)?, size, align, tag))
    }

    /// Takes a request from the gap after a node, which holds it. There is a spare node.
    #[cold]
    pub(crate) fn take_after(&mut self, id: NodeId, size: u64, align: u64, tag: u32) -> Taken {
        self.cut(self.link(id), size, align, tag)
    }

    /// The request goes to the end of the gap that leaves less padding, which makes fewer slivers. A
    /// growing span's last gap is always cut from below, so that growth lengthens what is left of it.
    #[inline(always)]
    fn cut(&mut self, host: Link, size: u64, align: u64, tag: u32) -> Taken {
        let (start, gap, after) = (host.end.get(), host.gap.get(), host.after.get());
        let (slack, mut front) = (gap - size, host.padding(align));
        if front > 0 {
            let above = (start + slack) & (align - 1);
            let is_high = (above < front) & (after != self.growing);
            front = select_unpredictable(is_high, slack - above, front);
        }
        let node = self.take_spare();
        node.end.set(start + front + size);
        self.hand_over(host, node, slack - front, after);
        self.set_gap(host, front);
        node.before.set(host);
        node.after.set(after);
        node.tag.set(tag);
        node.align_bits.set(align.trailing_zeros() as u8);
        host.after.set(node);
        after.before.set(node);
        Taken {
            id: node.id(),
            generation: node.generation(),
            offset: start + front,
        }
    }

    /// Frees a range. Returns the node before it, whose gap it has joined. In a closed span the
    /// caller closes that gap.
    #[inline(always)]
    pub(crate) fn release(&mut self, id: NodeId) -> NodeId {
        let node = self.link(id);
        let (before, after) = (node.before.get(), node.after.get());
        let gap = node.gap_end() - before.end.get();
        self.unlist(before);
        self.hand_over(node, before, gap, after);
        before.after.set(after);
        after.before.set(before);
        self.discard(node);
        before.id()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_not_used_again_once_its_generations_have_run_out() {
        let mut spans = Spans::new().unwrap();
        let head = spans.add_span(0, 10);
        let old = spans.take(10, 1, 0).unwrap().id;
        spans[old].generation.set(u32::MAX - 1);
        let ids = [(); 3].iter().scan(old, |id, ()| {
            spans.release(*id);
            *id = spans.take(10, 1, 0).unwrap().id;
            Some(*id == old)
        });
        assert!(ids.eq([true, false, false]));
        spans.check([(head, 0..10, true)]).unwrap();
    }
}
