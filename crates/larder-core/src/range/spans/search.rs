//! Finding a gap that only just holds a request, when there is no roomier one.
//!
//! Size classes cannot tell which gaps hold a request once it is aligned, and a nearly full span may
//! have thousands that almost do. So an alignment that meets such a crowd gets an index: a tree over
//! groups of nodes, which bounds what their gaps can hold at that alignment. Building it visits
//! each node once. It is dropped when keeping it up has cost as much, with no search in between.

use alloc::vec::Vec;

use super::bins::bin_of;
use super::{Link, Node, NodeId, Spans};
use crate::range::store::steps::step;

/// How many gaps are tried before an index is used.
const TRIES: usize = 32;
/// How many nodes share a leaf.
const GROUP: usize = 16;

pub(super) struct FitIndex {
    align: u64,
    /// A binary tree with its root at 1. No gap below an entry holds more than it says. Entries
    /// are raised at once, but lowered only by a search that they have misled.
    bounds: Vec<u64>,
}

impl Spans {
    /// A node whose gap holds a request, if any does.
    #[cold]
    pub(crate) fn search(&mut self, size: u64, align: u64) -> Option<NodeId> {
        let mut gaps = self.candidates(size);
        let found = (gaps.by_ref().take(TRIES)).find(|node| node.room(align) >= size);
        if found.is_some() || gaps.next().is_none() {
            return found.map(Node::id);
        }
        drop(gaps);
        self.upkeep = self.nodes.len();
        let known = self.indexes.iter().position(|index| index.align == align);
        let Some(mut index) = known
            .map(|place| self.indexes.swap_remove(place))
            .or_else(|| self.new_index(align))
        else {
            return self.search_first(usize::MAX, size, align);
        };
        let found = self.search_index(&mut index, size);
        self.indexes.push(index);
        found
    }

    /// As [`Self::search`], but gives up after `tries` gaps.
    pub(crate) fn search_first(&self, tries: usize, size: u64, align: u64) -> Option<NodeId> {
        let mut gaps = self.candidates(size).take(tries);
        gaps.find(|node| node.room(align) >= size).map(Node::id)
    }

    fn candidates(&self, size: u64) -> impl Iterator<Item = &Node> {
        (self.filled_bins(bin_of(size))).flat_map(|bin| self.listed(bin))
    }

    /// The gaps of a group, each with the most that it holds.
    fn rooms(&self, group: usize, align: u64) -> impl Iterator<Item = (NodeId, u64)> {
        let nodes = (group * GROUP..(group + 1) * GROUP).map_while(|id| self.get(id as NodeId));
        (nodes.filter(|node| node.gap.get() > 0 && self.is_listed(node)))
            .map(move |node| (node.id(), node.room(align)))
    }

    fn most_in(&self, group: usize, align: u64) -> u64 {
        (self.rooms(group, align)).fold(0, |most, (_, room)| most.max(room))
    }

    fn new_index(&mut self, align: u64) -> Option<FitIndex> {
        // Twice what is needed, so that the nodes must double before it is outgrown.
        let leaves = 2
            * (self.nodes.len() as usize)
                .div_ceil(GROUP)
                .next_power_of_two();
        let mut bounds = Vec::new();
        self.indexes.try_reserve(1).ok()?;
        bounds.try_reserve_exact(2 * leaves).ok()?;
        bounds.resize(leaves, 0);
        bounds.extend((0..leaves).map(|group| self.most_in(group, align)));
        for at in (1..leaves).rev() {
            bounds[at] = bounds[2 * at].max(bounds[2 * at + 1]);
        }
        Some(FitIndex { align, bounds })
    }

    fn search_index(&self, index: &mut FitIndex, size: u64) -> Option<NodeId> {
        let FitIndex { align, bounds } = index;
        let leaves = bounds.len() / 2;
        while bounds[1] >= size {
            let mut at = 1;
            while at < leaves {
                step();
                at = 2 * at + usize::from(bounds[2 * at] < size);
            }
            let fit = (self.rooms(at - leaves, *align)).find(|&(_, room)| room >= size);
            if let Some((id, _)) = fit {
                return Some(id);
            }
            bounds[at] = self.most_in(at - leaves, *align);
            while at > 1 {
                at /= 2;
                bounds[at] = bounds[2 * at].max(bounds[2 * at + 1]);
            }
        }
        None
    }

    /// Tells the indexes, if there are any, of a gap that is new or longer.
    #[inline(always)]
    pub(super) fn note_room(&mut self, node: Link) {
        if self.upkeep > 0 {
            self.raise_bounds(node);
        }
    }

    #[cold]
    fn raise_bounds(&mut self, node: Link) {
        self.upkeep -= 1;
        let group = node.id() as usize / GROUP;
        self.indexes.retain_mut(|FitIndex { align, bounds }| {
            let (leaves, room) = (bounds.len() / 2, node.room(*align));
            let (is_kept, mut at) = (self.upkeep > 0 && group < leaves, leaves + group);
            while is_kept && at > 0 && bounds[at] < room {
                step();
                bounds[at] = room;
                at /= 2;
            }
            is_kept
        });
    }
}
