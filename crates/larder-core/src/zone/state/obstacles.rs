//! The blocks that cannot be purged now, in a tree by address that says where there is room.
//!
//! Most pins are brief and few requests need the tree. So it lags behind by a bounded queue of
//! changes, and a pin that is dropped while it is in that queue never reaches it.

use alloc::collections::VecDeque;
use core::ops::ControlFlow;

use super::holes::fits;
use super::stretches::{Shape, Summary};
use super::{Block, EDGE, State};
use crate::zone::ZoneError;
use crate::zone::records::{NONE, Paged, Treap};

/// The longest that the queue of changes gets.
const LAG: usize = 512;

struct Node {
    slot: u32,
    children: [u32; 2],
    shape: Shape,
    /// Of the whole subtree.
    summary: Summary,
}

pub(super) struct Obstacles {
    nodes: Paged<Node>,
    root: u32,
    /// The first node that can be used again. They are linked by `slot`.
    spare: u32,
    changed: VecDeque<u32>,
}

impl Default for Obstacles {
    fn default() -> Self {
        Self {
            nodes: Paged::default(),
            root: NONE,
            spare: NONE,
            changed: VecDeque::new(),
        }
    }
}

impl Obstacles {
    /// Makes room for this many blocks to be obstacles. Nodes are not touched until they are used.
    #[inline]
    pub(super) fn reserve(&mut self, blocks: usize) -> Result<(), ZoneError> {
        self.nodes.reserve(blocks)?;
        let more = blocks.min(LAG).saturating_sub(self.changed.len());
        self.changed.try_reserve(more).map_err(ZoneError::no_memory)
    }
}

struct Tree<'a>(&'a mut Paged<Node>, &'a Paged<Block>);

impl Treap for Tree<'_> {
    /// Sliding keeps the blocks in order.
    fn key(&self, node: u32) -> usize {
        self.1[self.0[node].slot].address
    }

    fn children(&self, node: u32) -> [u32; 2] {
        self.0[node].children
    }

    fn set_children(&mut self, node: u32, children: [u32; 2]) {
        let [lower, higher] = children.map(|child| self.0.get(child));
        let mut summary = lower.map_or_else(Summary::default, |it| it.summary);
        summary.extend(&self.0[node].shape.into());
        if let Some(higher) = higher {
            summary.extend(&higher.summary);
        }
        let node = &mut self.0[node];
        (node.children, node.summary) = (children, summary);
    }
}

/// A search for the first room from a block on.
struct Finder {
    size: usize,
    align: usize,
    /// No obstacle below this address counts.
    from: usize,
    /// Where the obstacles so far would end, and the block that follows the last of them.
    packed_end: usize,
    next: u32,
}

impl State<'_> {
    /// Notes that a block may have become an obstacle, or another kind, or none.
    #[inline]
    pub(super) fn note_change(&mut self, slot: u32) {
        if !core::mem::replace(&mut self.blocks[slot].is_changed, true) {
            let changed = &mut self.obstacles.changed;
            // There is room for every block, or for the whole lag.
            let oldest = (changed.len() == LAG)
                .then(|| changed.pop_front())
                .flatten();
            changed.push_back(slot);
            if let Some(oldest) = oldest {
                self.update_obstacle(oldest);
            }
        }
    }

    fn update_obstacle(&mut self, slot: u32) {
        let block = &mut self.blocks[slot];
        block.is_changed = false;
        let shape = block.is_obstacle().then(|| Shape::of(block));
        if shape == self.obstacles.nodes.get(block.obstacle).map(|it| it.shape) {
            return;
        }
        self.remove_obstacle(slot);
        let (Some(shape), obstacles) = (shape, &mut self.obstacles) else {
            return;
        };
        let node = Node {
            slot,
            children: [NONE; 2],
            shape,
            summary: Summary::default(),
        };
        let number = match obstacles.spare {
            NONE => obstacles.nodes.push(node),
            spare => {
                obstacles.spare = core::mem::replace(&mut obstacles.nodes[spare], node).slot;
                spare
            }
        };
        self.blocks[slot].obstacle = number;
        obstacles.root = Tree(&mut obstacles.nodes, &self.blocks).insert(obstacles.root, number);
    }

    /// A block must leave the tree before it leaves its place in the order.
    #[inline]
    pub(super) fn remove_obstacle(&mut self, slot: u32) {
        let node = core::mem::replace(&mut self.blocks[slot].obstacle, NONE);
        if node != NONE {
            let obstacles = &mut self.obstacles;
            obstacles.root = Tree(&mut obstacles.nodes, &self.blocks).remove(obstacles.root, node);
            obstacles.nodes[node].slot = core::mem::replace(&mut obstacles.spare, node);
        }
    }

    fn update_obstacles(&mut self) {
        while let Some(slot) = self.obstacles.changed.pop_front() {
            self.update_obstacle(slot);
        }
    }

    /// The first block before which purging and sliding can make room, with no block before `start`
    /// touched.
    pub(super) fn room_from(&mut self, start: u32, size: usize, align: usize) -> Option<u32> {
        self.update_obstacles();
        let block = &self.blocks[start];
        let mut finder = Finder {
            size,
            align,
            from: block.address,
            packed_end: block.hole_start(),
            next: start,
        };
        let end = self.blocks[EDGE].address;
        (self.find(&mut finder, self.obstacles.root, end, false)).break_value()?;
        let mut slot = finder.next;
        while !fits(finder.packed_end, self.blocks[slot].address, size, align) {
            slot = self.blocks[slot].after;
        }
        Some(slot)
    }

    /// Searches a subtree and the gaps around it, the last of which ends at `end`. `is_whole` says that
    /// all of the subtree counts.
    fn find(&self, finder: &mut Finder, tree: u32, end: usize, is_whole: bool) -> ControlFlow<()> {
        let Some(node) = self.obstacles.nodes.get(tree) else {
            return match fits(finder.packed_end, end, finder.size, finder.align) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
        };
        if is_whole && !(node.summary).may_hold(finder.packed_end, end, finder.size, finder.align) {
            finder.packed_end = node.summary.end_from(finder.packed_end);
            return ControlFlow::Continue(());
        }
        let (block, [lower, higher]) = (&self.blocks[node.slot], node.children);
        let counts = block.address >= finder.from;
        if counts {
            self.find(finder, lower, block.address, is_whole)?;
            (finder.packed_end, finder.next) =
                (node.shape.end_from(finder.packed_end), block.after);
        }
        self.find(finder, higher, end, counts)
    }

    /// Whether a loose block could have this size in its own stretch, and its own place in the order.
    pub(super) fn can_grow_in_order(&mut self, slot: u32, size: usize) -> bool {
        self.update_obstacles();
        let (block, nodes) = (&self.blocks[slot], &self.obstacles.nodes);
        let summary_of = |tree| {
            nodes
                .get(tree)
                .map_or_else(Summary::default, |it| it.summary)
        };
        let (mut below, mut above) = (Summary::default(), Summary::default());
        let mut tree = self.obstacles.root;
        while let Some(node) = nodes.get(tree) {
            let (address, [lower, higher]) = (self.blocks[node.slot].address, node.children);
            if address <= block.address {
                below.extend(&summary_of(lower));
            }
            if address < block.address {
                below.extend(&node.shape.into());
                tree = higher;
                continue;
            }
            let is_own = address == block.address;
            let mut nearer = if is_own {
                Summary::default()
            } else {
                node.shape.into()
            };
            nearer.extend(&summary_of(higher));
            nearer.extend(&above);
            (above, tree) = (nearer, if is_own { NONE } else { lower });
        }
        let memory = self.memory.addresses();
        let start = below.end_from(memory.start).next_multiple_of(block.align());
        let end = start.saturating_add(size);
        let (end, wall) = (above.first_room(end)).unwrap_or((above.end_from(end), memory.end));
        end <= wall && size <= memory.len()
    }

    /// Whether the tree shows a block as it is, or is going to.
    pub(super) fn is_obstacle_known(&self, slot: u32) -> bool {
        let block = &self.blocks[slot];
        let node = self.obstacles.nodes.get(block.obstacle);
        let shape = block.is_obstacle().then(|| Shape::of(block));
        node.is_none_or(|it| it.slot == slot)
            && (block.is_changed || node.map(|it| it.shape) == shape)
    }
}
