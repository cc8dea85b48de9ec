//! Used and free runs of offsets, in any number of separate spans. It touches no memory but its own,
//! and has no unsafe code.

mod bins;
mod check;
mod fit;

use alloc::vec::Vec;
use core::iter;
use core::ops::{Index, IndexMut};

use bins::{Bins, END, bin_of};

pub(crate) type NodeId = u32;

/// In [`Node::next`], marks a node that is no free run.
const USED: NodeId = NodeId::MAX;

/// The nodes' own memory has run out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NoMemory;

/// A run of offsets. Each span's nodes form a ring, closed by a used one of no size at its end.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub(crate) struct Node {
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) before: NodeId,
    pub(crate) after: NodeId,
    /// The next in its bin, or among the spare nodes; or [`USED`].
    next: NodeId,
    /// The previous in its bin, or the owner's tag for a used node.
    previous_or_tag: u32,
}

impl Node {
    #[inline(always)]
    pub(crate) fn is_used(&self) -> bool {
        self.next == USED
    }

    #[inline(always)]
    pub(crate) fn tag(&self) -> Option<u32> {
        self.is_used().then_some(self.previous_or_tag)
    }

    #[inline(always)]
    pub(crate) fn end(&self) -> u64 {
        self.offset + self.size
    }

    #[inline(always)]
    fn padding(&self, align: u64) -> u64 {
        self.offset.wrapping_neg() & (align - 1)
    }

    #[inline(always)]
    pub(crate) fn can_hold(&self, size: u64, align: u64) -> bool {
        (self.size.checked_sub(size)).is_some_and(|slack| self.padding(align) <= slack)
    }
}

/// No two free runs are neighbours, and only the end of a span has no size.
pub(crate) struct Spans {
    nodes: Vec<Node>,
    spare: NodeId,
    spare_count: usize,
    bins: Bins,
}

impl Index<NodeId> for Spans {
    type Output = Node;

    #[inline(always)]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }
}

impl IndexMut<NodeId> for Spans {
    #[inline(always)]
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }
}

impl Spans {
    pub(crate) const fn new() -> Self {
        Self {
            nodes: Vec::new(),
            spare: END,
            spare_count: 0,
            bins: Bins::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(id as usize)
    }

    /// Makes sure of `count` spare nodes. Taking a run needs two.
    #[inline(always)]
    pub(crate) fn reserve(&mut self, count: usize) -> Result<(), NoMemory> {
        if self.spare_count >= count {
            return Ok(());
        }
        self.add_spares(count - self.spare_count)
    }

    #[cold]
    fn add_spares(&mut self, count: usize) -> Result<(), NoMemory> {
        // The first node is `END`.
        let first = self.nodes.len().max(1);
        let len = first.checked_add(count.max(16)).ok_or(NoMemory)?;
        let last = NodeId::try_from(len).map_err(|_| NoMemory)?;
        (self.nodes.try_reserve(len - self.nodes.len())).map_err(|_| NoMemory)?;
        self.nodes.resize(len, Node::default());
        (first as NodeId..last)
            .rev()
            .for_each(|id| self.discard(id));
        Ok(())
    }

    #[inline(always)]
    fn discard(&mut self, id: NodeId) {
        self[id].next = self.spare;
        self.spare = id;
        self.spare_count += 1;
    }

    #[inline(always)]
    fn take_spare(&mut self) -> NodeId {
        debug_assert!(self.spare_count > 0);
        let id = self.spare;
        self.spare = self[id].next;
        self.spare_count -= 1;
        id
    }

    /// Makes room for a span of this size, so that [`Self::add_span`] or [`Self::extend_span`], and
    /// then taking one run, cannot fail.
    pub(crate) fn prepare_span(&mut self, size: u64) -> Result<(), NoMemory> {
        self.bins.cover(size).map_err(|_| NoMemory)?;
        self.reserve(4)
    }

    /// Adds a free span, and returns the node that ends it.
    pub(crate) fn add_span(&mut self, offset: u64, size: u64, tag: u32) -> NodeId {
        let end = self.take_spare();
        self[end] = Node {
            offset,
            size: 0,
            before: end,
            after: end,
            next: USED,
            previous_or_tag: tag,
        };
        self.extend_span(end, size);
        end
    }

    pub(crate) fn extend_span(&mut self, end: NodeId, more: u64) {
        if more > 0 {
            let added = self.insert(self[end].before, end, self[end].offset, more);
            self[end].offset += more;
            self[added].next = USED;
            self.free(added);
        }
    }

    /// Removes a span that is one free run.
    pub(crate) fn remove_span(&mut self, end: NodeId) {
        let whole = self[end].after;
        self.unlist(whole);
        self.discard(whole);
        self.discard(end);
    }

    /// A span's runs, by rising offset.
    pub(crate) fn runs(&self, end: NodeId) -> impl Iterator<Item = (NodeId, &Node)> {
        iter::successors(Some(self[end].after), |&id| Some(self[id].after))
            .take_while(move |&id| id != end)
            .map(|id| (id, &self[id]))
    }

    /// Links a new node in between two others. The caller lists it, or marks it as used.
    #[inline(always)]
    fn insert(&mut self, before: NodeId, after: NodeId, offset: u64, size: u64) -> NodeId {
        let id = self.take_spare();
        let node = &mut self[id];
        (node.offset, node.size, node.before, node.after) = (offset, size, before, after);
        self[before].after = id;
        self[after].before = id;
        id
    }

    #[inline(always)]
    fn list(&mut self, id: NodeId, size: u64) {
        let next = self.bins.push(bin_of(size), id);
        self[next].previous_or_tag = id;
        let node = &mut self[id];
        (node.next, node.previous_or_tag) = (next, END);
    }

    #[inline(always)]
    fn unlist(&mut self, id: NodeId) {
        let node = self[id];
        self[node.previous_or_tag].next = node.next;
        self[node.next].previous_or_tag = node.previous_or_tag;
        (self.bins).remove(bin_of(node.size), node.previous_or_tag, node.next);
    }

    /// Unlists the first run of a bin that has one.
    #[inline(always)]
    fn pop(&mut self, bin: usize) -> NodeId {
        let id = self.bins.head(bin);
        let next = self[id].next;
        self[next].previous_or_tag = END;
        self.bins.remove(bin, END, next);
        id
    }

    fn listed(&self, bin: usize) -> impl Iterator<Item = NodeId> {
        iter::successors(Some(self.bins.head(bin)), |&id| Some(self[id].next))
            .take_while(|&id| id != END)
    }

    fn filled_bins(&self, from: usize) -> impl Iterator<Item = usize> {
        iter::successors(self.bins.first_from(from), |bin| {
            self.bins.first_from(bin + 1)
        })
    }

    /// Changes a used run's tag.
    pub(crate) fn set_tag(&mut self, id: NodeId, tag: u32) {
        debug_assert!(self[id].is_used());
        self[id].previous_or_tag = tag;
    }

    /// Frees a used run. Its node now stands for the free run that it has merged into.
    #[inline(always)]
    pub(crate) fn free(&mut self, id: NodeId) {
        let mut node = self[id];
        debug_assert!(node.is_used() && node.size > 0);
        let (before, after) = (self[node.before], self[node.after]);
        if !before.is_used() {
            self.unlist(node.before);
            self.discard(node.before);
            (node.offset, node.before) = (before.offset, before.before);
            node.size += before.size;
            self[node.before].after = id;
        }
        if !after.is_used() {
            self.unlist(node.after);
            self.discard(node.after);
            node.after = after.after;
            node.size += after.size;
            self[node.after].before = id;
        }
        let run = &mut self[id];
        (run.offset, run.size) = (node.offset, node.size);
        (run.before, run.after) = (node.before, node.after);
        self.list(id, node.size);
    }

    pub(crate) fn largest_free(&self) -> u64 {
        let runs = self
            .bins
            .last()
            .into_iter()
            .flat_map(|bin| self.listed(bin));
        runs.map(|id| self[id].size).max().unwrap_or(0)
    }
}
