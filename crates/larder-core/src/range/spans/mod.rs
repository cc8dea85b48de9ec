//! Used ranges and the gaps between them, in any number of separate spans of offsets.
//!
//! ```text
//!   head         node           node     node
//!    |   gap   |#######|  gap  |#######|######|     gap     |
//! ```
//!
//! Each range has a node, which also owns the gap after it, so gaps need no records and are always
//! merged. A span's nodes form a ring through its head, which owns the first gap. A node with a gap
//! is listed in the bin of the gap's size, unless its span is closed.

mod bins;
mod check;
mod fit;
mod node;
mod search;

use alloc::vec::Vec;
use core::cell::Cell;
use core::iter;
use core::ops::{Index, Range};
use core::panic::{RefUnwindSafe, UnwindSafe};

use super::store::{NoMemory, Segmented};
use bins::{BINS, Bitmap, bin_of, share_bin};
pub(crate) use fit::Taken;
use node::Link;
pub(crate) use node::{NO_RANGE, Node, NodeId};
use search::FitIndex;

/// How many nodes are added at a time.
pub(crate) const BATCH: u32 = 16;
/// How many gaps [`Spans::largest_gap`] looks at.
const LARGEST_TRIES: usize = 64;

pub(crate) struct Spans {
    /// Ends every list, and takes the writes that a neighbour would. Its gap is empty.
    sink: Link,
    spare: Link,
    /// The head of the span that was last added or lengthened.
    growing: Link,
    /// How many more updates the `indexes` get before they are dropped.
    upkeep: u32,
    filled: Bitmap,
    /// Each bin's first node. It has room for all bins, so it never moves.
    heads: Vec<Cell<Link>>,
    nodes: Segmented<Node>,
    indexes: Vec<FitIndex>,
    /// How many nodes have run out of generations.
    retired: usize,
}

// SAFETY: every link points into the value itself.
unsafe impl Send for Spans {}
// SAFETY: its cells are written only by methods that borrow it as unique.
unsafe impl Sync for Spans {}
impl UnwindSafe for Spans {}
impl RefUnwindSafe for Spans {}

impl Index<NodeId> for Spans {
    type Output = Node;

    #[inline(always)]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl Spans {
    /// No span yet, and some spare nodes.
    pub(crate) fn new() -> Result<Self, NoMemory> {
        let (mut heads, mut nodes) = (Vec::new(), Segmented::new());
        heads.try_reserve_exact(BINS)?;
        nodes.try_reserve(BATCH as usize)?;
        // SAFETY: the node becomes this value's, and `add_nodes` sets its links.
        let sink = unsafe {
            nodes.push(Node::unlinked(0));
            Link::to(&nodes[0])
        };
        heads.push(Cell::new(sink));
        let mut spans = Self {
            sink,
            spare: sink,
            growing: sink,
            upkeep: 0,
            filled: Bitmap::EMPTY,
            heads,
            nodes,
            indexes: Vec::new(),
            retired: 0,
        };
        spans.add_nodes(0);
        spans.spare = sink.after.replace(sink);
        Ok(spans)
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(id)
    }

    #[inline(always)]
    fn link(&self, id: NodeId) -> Link {
        // SAFETY: the node is this value's, and no link leaves this module.
        unsafe { Link::to(&self.nodes[id]) }
    }

    /// One more than the highest id.
    pub(crate) fn node_count(&self) -> u32 {
        self.nodes.len()
    }

    /// Makes sure that so many more nodes can be added without new memory.
    pub(crate) fn reserve(&mut self, count: usize) -> Result<(), NoMemory> {
        self.nodes.try_reserve(count)
    }

    /// Whether there are `count` spare nodes. A range needs one, and so does a span.
    #[inline(always)]
    pub(crate) fn has_spares(&self, count: usize) -> bool {
        (1..count).fold(self.spare, |node, _| node.after.get()) != self.sink
    }

    #[cold]
    pub(crate) fn add_spares(&mut self) -> Result<(), NoMemory> {
        self.nodes.try_reserve(BATCH as usize)?;
        self.add_nodes(self.nodes.len());
        Ok(())
    }

    /// Makes the batch that starts at `first` spare.
    fn add_nodes(&mut self, first: NodeId) {
        for id in self.nodes.len()..first + BATCH {
            // SAFETY: its links are set below.
            self.nodes.push(unsafe { Node::unlinked(id) });
        }
        for id in (first..first + BATCH).rev() {
            let node = self.link(id);
            self.mark_unlisted(node);
            node.before.set(self.sink);
            node.after.set(self.spare);
            self.spare = node;
        }
    }

    #[inline(always)]
    fn take_spare(&mut self) -> Link {
        let node = self.spare;
        debug_assert!(node != self.sink);
        self.spare = node.after.get();
        node
    }

    /// Makes an unlisted node spare, unless its generations have run out.
    #[inline(always)]
    fn discard(&mut self, node: Link) {
        node.gap.set(0);
        node.tag.set(NO_RANGE);
        node.generation.set(node.generation().wrapping_add(1));
        if node.generation() == 0 {
            return self.retire();
        }
        node.after.set(self.spare);
        self.spare = node;
    }

    #[cold]
    fn retire(&mut self) {
        self.retired += 1;
    }

    /// Adds a free span, and returns its head.
    pub(crate) fn add_span(&mut self, offset: u64, size: u64) -> NodeId {
        let head = self.take_spare();
        self.mark_unlisted(head);
        head.end.set(offset);
        head.before.set(head);
        head.after.set(head);
        self.grow_span(head.id(), size);
        head.id()
    }

    pub(crate) fn grow_span(&mut self, head: NodeId, more: u64) {
        let head = self.link(head);
        self.growing = head;
        let last = head.before.get();
        self.unlist(last);
        let bins = bin_of((last.gap_end() + more - head.end.get()).max(1)) + 1;
        assert!(bins <= self.heads.capacity());
        (self.heads).resize(bins.max(self.heads.len()), Cell::new(self.sink));
        self.set_gap(last, last.gap.get() + more);
    }

    pub(crate) fn span_start(&self, head: NodeId) -> u64 {
        self[head].end.get()
    }

    /// Removes a span that has no range.
    pub(crate) fn remove_span(&mut self, head: NodeId) {
        let head = self.link(head);
        self.unlist(head);
        self.discard(head);
    }

    /// Lets requests into a span's gaps, or keeps them out.
    pub(crate) fn set_open(&mut self, head: NodeId, is_open: bool) {
        let head = self.link(head);
        let ring = iter::successors(Some(head), |node| {
            Some(node.after.get()).filter(|&it| it != head)
        });
        ring.for_each(|node| self.relist(node, is_open));
    }

    /// Keeps requests out of one node's gap.
    pub(crate) fn close_gap(&mut self, id: NodeId) {
        self.relist(self.link(id), false);
    }

    fn relist(&mut self, node: Link, is_open: bool) {
        self.unlist(node);
        self.mark_unlisted(node);
        if is_open {
            self.set_gap(node, node.gap.get());
        }
    }

    /// A span's ranges, by rising offset.
    pub(crate) fn ranges(&self, head: NodeId) -> impl Iterator<Item = &Node> {
        iter::successors(Some(&self[head]), |node| Some(Node::follow(&node.after)))
            .skip(1)
            .take_while(move |node| node.id() != head)
    }

    /// A span's ranges with their tags, and its gaps, by rising offset.
    pub(crate) fn runs(&self, head: NodeId) -> impl Iterator<Item = (Range<u64>, Option<u32>)> {
        let gap = |node: &Node| (node.end.get()..node.gap_end(), None);
        let both =
            move |node: &Node| [(node.offset()..node.end.get(), Some(node.tag())), gap(node)];
        let runs = iter::once(gap(&self[head])).chain(self.ranges(head).flat_map(both));
        runs.filter(|(run, _)| !run.is_empty())
    }

    #[inline(always)]
    pub(crate) fn set_tag(&mut self, id: NodeId, tag: u32) {
        self[id].tag.set(tag);
    }

    /// Makes two nodes of different spans stand for each other's ranges. Each keeps its tag.
    pub(crate) fn swap(&mut self, first: NodeId, second: NodeId) {
        let (first, second) = (self.link(first), self.link(second));
        let are_open = [self.is_listed(&second), self.is_listed(&first)];
        first.end.swap(&second.end);
        first.gap.swap(&second.gap);
        first.before.swap(&second.before);
        first.after.swap(&second.after);
        for (node, is_open) in [first, second].into_iter().zip(are_open) {
            node.before.get().after.set(node);
            node.after.get().before.set(node);
            self.relist(node, is_open);
        }
    }

    /// Gives an unlisted node a gap, which may be empty.
    #[inline(always)]
    fn set_gap(&mut self, node: Link, gap: u64) {
        node.gap.set(gap);
        if gap == 0 {
            return self.mark_unlisted(node);
        }
        let bin = bin_of(gap);
        // SAFETY: the heads are this value's, and no link leaves this module.
        let head = unsafe { Link::to(&self.heads[bin]) };
        let next = head.replace(node);
        node.next.set(next);
        node.back.set(head);
        node.bin.set(bin as u16);
        next.back.set(node.next_field());
        self.filled.set(bin);
        self.note_room(node);
    }

    /// Unlists a node that `after` follows, and gives a gap to an unlisted heir. The growing span's
    /// last gap is long and changes little, so it mostly keeps its place in its bin.
    #[inline(always)]
    fn hand_over(&mut self, node: Link, heir: Link, gap: u64, after: Link) {
        if after != self.growing || !share_bin(node.gap.get(), gap) {
            self.unlist(node);
            return self.set_gap(heir, gap);
        }
        let (next, back) = (node.next.get(), node.back.get());
        heir.gap.set(gap);
        heir.next.set(next);
        heir.back.set(back);
        heir.bin.set(node.bin.get());
        back.set(heir);
        next.back.set(heir.next_field());
        self.note_room(heir);
    }

    #[inline(always)]
    fn mark_unlisted(&self, node: Link) {
        node.next.set(self.sink);
        node.back.set(self.sink.next_field());
    }

    /// The node is not spare.
    #[inline(always)]
    fn is_listed(&self, node: &Node) -> bool {
        node.back.get() != self.sink.next_field()
    }

    /// Takes a node out of its bin. For one that is in none this changes nothing, which spares callers
    /// a branch that is hard to predict. The node's own links are left for the caller to set.
    #[inline(always)]
    fn unlist(&mut self, node: Link) {
        let (next, back) = (node.next.get(), node.back.get());
        let bin = usize::from(node.bin.get());
        back.set(next);
        next.back.set(back);
        // SAFETY: a node's bin is zero or has had its head written, and heads are never removed.
        let first = unsafe { self.heads.get_unchecked(bin).get() };
        self.filled.clear_if(bin, first == self.sink);
    }

    fn listed(&self, bin: usize) -> impl Iterator<Item = &Node> {
        let first = Node::follow(&self.heads[bin]);
        iter::successors(Some(first), |node| Some(Node::follow(&node.next)))
            .take_while(|node| node.id() != self.sink.id())
    }

    fn filled_bins(&self, from: usize) -> impl Iterator<Item = usize> {
        iter::successors(self.filled.first_from(from), |&bin| {
            self.filled.first_after(bin)
        })
    }

    /// Whether there is an open gap in the bin of this size, or above.
    pub(crate) fn may_hold(&self, size: u64) -> bool {
        self.filled.first_from(bin_of(size)).is_some()
    }

    /// The longest open gap. If very many are about as long, it may be up to a 64th short.
    pub(crate) fn largest_gap(&self) -> u64 {
        let nodes = (self.filled.last().into_iter()).flat_map(|bin| self.listed(bin));
        let gaps = nodes.take(LARGEST_TRIES).map(|node| node.gap.get());
        gaps.max().unwrap_or(0)
    }
}
