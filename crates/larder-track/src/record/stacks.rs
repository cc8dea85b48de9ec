//! A set of call stacks, each under a label, that all threads share without a lock.
//!
//! Millions of stacks pass through a few thousand return addresses, so those are numbered. A stack is
//! its label and its frames' numbers, in 16-bit units. One of the default depth fits a single node,
//! so comparing it waits for memory once, where a tree of frames would wait at each level.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use super::hash::{hash_stack, mix};
use super::index::{ID_LIMIT, Index};
use super::table::{List, Zeroed, chunks};
use crate::stack::Stack;
use larder_unwind::Address;

/// Past this many stacks, only empty ones are added.
pub(super) const STACK_LIMIT: u32 = 1 << 20;
/// Ids are below this. It leaves room for an empty stack under every label.
pub(crate) const STACK_IDS: usize = STACK_LIMIT as usize + (1 << 16);

const UNITS: usize = 18;
/// A frame's number from this on takes two units, of which the first has this bit.
const LONG: u16 = 1 << 15;

static FRAMES: List<AtomicU64, { chunks(ID_LIMIT as usize) }> = List::new();
static FRAME_INDEX: Index = Index::new();
/// The nodes after a stack's first.
static TAILS: List<Node, { chunks(1 << 23) }> = List::new();

/// A stack ends at a unit of zero, or with its last node.
pub(super) struct Node {
    next: AtomicU32,
    /// For the set's user, in a stack's first node.
    pub(super) owner: AtomicU32,
    units: [AtomicU16; UNITS],
}

// SAFETY: it holds only numbers.
unsafe impl Zeroed for Node {}

/// Reads a stack, innermost frame first.
pub(crate) struct Frames<'a> {
    node: &'a Node,
    at: usize,
}

impl Frames<'_> {
    #[inline(always)]
    fn unit(&mut self) -> Option<u16> {
        if self.at >= UNITS {
            (self.node, self.at) = (TAILS.get(self.node.next.load(Relaxed))?, 0);
        }
        self.at += 1;
        Some(self.node.units[self.at - 1].load(Relaxed))
    }
}

impl Iterator for Frames<'_> {
    type Item = Address;

    #[inline(always)]
    fn next(&mut self) -> Option<Address> {
        let number = match self.unit()? {
            short @ ..LONG => short.into(),
            high => u32::from(high - LONG) << 16 | u32::from(self.unit()?),
        };
        Some(Address::from_bits(FRAMES.get(number)?.load(Relaxed)))
    }
}

impl Node {
    #[inline(always)]
    pub(super) fn label(&self) -> u16 {
        self.units[0].load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn frames(&self) -> Frames<'_> {
        Frames { node: self, at: 1 }
    }

    fn write(&self, label: u16, stack: &[Address]) -> Option<()> {
        let (mut node, mut at) = (self, 0);
        let mut push = |unit| {
            if at == UNITS {
                let (id, tail) = TAILS.push()?;
                node.next.store(id, Relaxed);
                (node, at) = (tail, 0);
            }
            node.units[at].store(unit, Relaxed);
            at += 1;
            Some(())
        };
        push(label)?;
        for &address in stack {
            let number = frame_number(address)?;
            if number >= LONG.into() {
                push(LONG | (number >> 16) as u16)?;
            }
            push(number as u16)?;
        }
        Some(())
    }
}

#[inline]
fn frame_number(address: Address) -> Option<u32> {
    let bits = address.bits();
    let is_wanted = |id| FRAMES.get(id).is_some_and(|it| it.load(Relaxed) == bits);
    FRAME_INDEX.find_or_add(mix(bits), is_wanted, || {
        let (id, frame) = FRAMES.push()?;
        frame.store(bits, Relaxed);
        Some(id)
    })
}

pub(super) struct Stacks {
    index: Index,
    nodes: List<Node, { chunks(STACK_IDS) }>,
}

impl Stacks {
    pub(super) const fn new() -> Self {
        Self {
            index: Index::new(),
            nodes: List::new(),
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, id: u32) -> Option<&Node> {
        self.nodes.get(id)
    }

    pub(super) fn last(&self) -> u32 {
        self.nodes.last()
    }

    /// The thread is inside the tracker.
    pub(super) fn copy(&self, id: u32) -> Stack {
        let addresses = self.get(id).into_iter().flat_map(Node::frames).collect();
        Stack { addresses }
    }

    /// Finds or adds a stack. `None` means that there is no room for it. `expect` hears of the
    /// likely id early, so that it can start to fetch what it will need.
    #[inline]
    pub(super) fn id(&self, label: u16, stack: &[Address], expect: impl Fn(u32)) -> Option<u32> {
        self.id_by_hash(hash_stack(label, stack), STACK_LIMIT, label, stack, expect)
    }

    #[inline(always)]
    fn id_by_hash(
        &self,
        hash: u64,
        limit: u32,
        label: u16,
        stack: &[Address],
        expect: impl Fn(u32),
    ) -> Option<u32> {
        let is_wanted = |id| {
            expect(id);
            self.get(id).is_some_and(|node| {
                let mut frames = node.frames();
                node.label() == label
                    && stack.iter().all(|&address| frames.next() == Some(address))
                    && frames.next().is_none()
            })
        };
        (self.index).find_or_add(hash, is_wanted, || self.add(limit, label, stack))
    }

    #[inline(never)]
    fn add(&self, limit: u32, label: u16, stack: &[Address]) -> Option<u32> {
        if self.last() >= limit && !stack.is_empty() {
            return None;
        }
        let (id, node) = self.nodes.push()?;
        node.write(label, stack).map(|()| id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack(seed: u64, len: u64) -> Vec<Address> {
        Vec::from_iter((0..len).map(|frame| Address::new(Some(1), seed * 100 + frame)))
    }

    #[test]
    fn two_stacks_with_one_hash_stay_two() {
        let stacks = Stacks::new();
        let keys = [(0, 1, 2), (0, 2, 2), (1, 1, 2), (0, 1, 3), (0, 1, 1)];
        for _ in 0..2 {
            let ids = keys.map(|(label, seed, len)| {
                stacks.id_by_hash(7, STACK_LIMIT, label, &stack(seed, len), drop)
            });
            assert_eq!(ids, [1, 2, 3, 4, 5].map(Some));
        }
    }

    #[test]
    fn past_the_limit_only_empty_stacks_are_added() {
        let stacks = Stacks::new();
        let ids = [1, 2, 3, 0, 1].map(|len| stacks.id_by_hash(len, 2, 0, &stack(1, len), drop));
        assert_eq!(ids, [Some(1), Some(2), None, Some(3), Some(1)]);
    }

    #[test]
    fn stacks_of_every_depth_read_back_past_65536_frames() {
        let stacks = Stacks::new();
        for _ in 0..2 {
            for id in 1..2000 {
                let stack = stack(id, id % 80);
                assert_eq!(stacks.id(id as u16, &stack, drop), Some(id as u32));
                assert_eq!(stacks.copy(id as u32).addresses, stack);
            }
        }
        assert!(FRAMES.last() > 1 << 16);
    }

    #[test]
    fn a_look_up_compares_about_one_key_however_many_there_are() {
        let (index, compared) = (Index::new(), std::cell::Cell::new(0));
        for is_known in [false, true] {
            for id in 1..=300_000 {
                let is_wanted = |other| {
                    compared.set(compared.get() + 1);
                    other == id
                };
                let make = || (!is_known).then_some(id);
                assert_eq!(index.find_or_add(mix(id.into()), is_wanted, make), Some(id));
            }
        }
        assert!(compared.get() < 330_000, "{compared:?}");
    }
}
