//! A balanced search tree whose links lie in its records, so that it never allocates.

use super::NONE;

/// A node's rank in the heap order: a fixed shuffle of the numbers.
fn priority(node: u32) -> u32 {
    let mixed = (node ^ node >> 16).wrapping_mul(0x7feb_352d);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x846c_a68b);
    mixed ^ mixed >> 16
}

/// Numbered records that can form trees. A tree is the number of its root, or [`NONE`].
pub trait Treap {
    /// What a node is ordered by. No two in a tree have the same.
    fn key(&self, node: u32) -> usize;

    /// The trees of lower and of higher keys.
    fn children(&self, node: u32) -> [u32; 2];

    /// Stores a node's children. It is called from the leaves up.
    fn set_children(&mut self, node: u32, children: [u32; 2]);

    /// Divides a tree into the keys below `key`, and the rest.
    fn split(&mut self, tree: u32, key: usize) -> [u32; 2] {
        if tree == NONE {
            return [NONE; 2];
        }
        let [lower, higher] = self.children(tree);
        if self.key(tree) < key {
            let [below, rest] = self.split(higher, key);
            self.set_children(tree, [lower, below]);
            [tree, rest]
        } else {
            let [below, rest] = self.split(lower, key);
            self.set_children(tree, [rest, higher]);
            [below, tree]
        }
    }

    /// Makes one tree of two, the first of which has the lower keys.
    fn join(&mut self, [low, high]: [u32; 2]) -> u32 {
        if low == NONE || high == NONE {
            return low.min(high);
        }
        let (root, children) = if priority(low) > priority(high) {
            let [lower, higher] = self.children(low);
            (low, [lower, self.join([higher, high])])
        } else {
            let [lower, higher] = self.children(high);
            (high, [self.join([low, lower]), higher])
        };
        self.set_children(root, children);
        root
    }

    /// Returns the tree with one more node.
    fn insert(&mut self, tree: u32, node: u32) -> u32 {
        if tree == NONE || priority(node) > priority(tree) {
            let children = self.split(tree, self.key(node));
            self.set_children(node, children);
            return node;
        }
        let mut children = self.children(tree);
        let side = usize::from(self.key(node) > self.key(tree));
        children[side] = self.insert(children[side], node);
        self.set_children(tree, children);
        tree
    }

    /// Returns the tree without one of its nodes.
    fn remove(&mut self, tree: u32, node: u32) -> u32 {
        let mut children = self.children(tree);
        if tree == node {
            return self.join(children);
        }
        let side = usize::from(self.key(node) > self.key(tree));
        children[side] = self.remove(children[side], node);
        self.set_children(tree, children);
        tree
    }

    /// The node with the lowest key from `key` on.
    fn first_from(&self, mut tree: u32, key: usize) -> Option<u32> {
        let mut found = None;
        while tree != NONE {
            let is_below = self.key(tree) < key;
            found = if is_below { found } else { Some(tree) };
            tree = self.children(tree)[usize::from(is_below)];
        }
        found
    }
}
