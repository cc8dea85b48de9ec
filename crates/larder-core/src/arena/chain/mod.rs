//! The blocks of an arena that grows. Every such arena, in Rust and in C, is a cursor over this.

mod grow;
mod header;
mod inspect;
#[cfg(test)]
mod tests;
mod tree;

use core::cell::Cell;
use core::iter;

use super::Oversized;
use crate::Allocator;
use header::{BlockRef, Header, Kind, Link, Position};
use tree::SizeTree;

/// A stack of blocks in use, and the spare ones. For Larder's own crates.
///
/// The owner keeps the cursor, and may move it either way through a block. The chain knows it only
/// as `used`: the bytes in use, with padding but without the unused rests of earlier blocks.
///
/// ```text
/// standard → | used | → | used | → | spare | → | spare |   in the order of their use
///                        ↑ last_standard
/// others   → | used | → | used |                           custom and dedicated, newest first
/// spares   : a tree of the unused custom blocks, by size
/// ```
///
/// No operation walks the spare blocks, and a reset touches none of the standard ones.
pub struct BlockChain<A: Allocator> {
    position: Cell<Position>,
    standard: Cell<Link>,
    last_standard: Cell<Link>,
    others: Cell<Link>,
    spares: SizeTree,
    /// That of the block at the bottom of the stack, or of the last one that was there.
    first_capacity: Cell<usize>,
    capacity: Cell<usize>,
    overflows: Cell<u64>,
    pub(super) block_size: usize,
    /// Under [`Oversized::OwnBlock`], new blocks grow with the capacity up to this.
    pub(super) largest_block: usize,
    pub(super) limit: usize,
    pub(super) oversized: Oversized,
    /// Under [`Oversized::Keep`], a new block holds at least the capacity, halved this often.
    pub(super) growth_shift: u8,
    allocator: A,
}

/// A block in use.
#[derive(Clone, Copy)]
pub struct Span {
    /// Its first byte, which is aligned to 16.
    pub start: *mut u8,
    /// Its length.
    pub capacity: usize,
    /// How many of its bytes are in use.
    pub filled: usize,
    /// What the owner left in it when the chain advanced to it.
    pub tag: u64,
}

impl<A: Allocator> BlockChain<A> {
    /// What each block takes from the backing allocator beyond its capacity.
    pub const HEADER: usize = size_of::<Header>();
    /// Small, since each thread has chains of its own. With its header it is 16 KiB.
    pub const FIRST_BLOCK: usize = (16 << 10) - Self::HEADER;

    /// A chain for temporary memory: it doubles up to its high-water mark, and stays there.
    pub fn doubling(allocator: A) -> Self {
        Self {
            position: Cell::default(),
            standard: Cell::new(None),
            last_standard: Cell::new(None),
            others: Cell::new(None),
            spares: SizeTree::default(),
            first_capacity: Cell::new(0),
            capacity: Cell::new(0),
            overflows: Cell::new(0),
            block_size: Self::FIRST_BLOCK,
            largest_block: Self::FIRST_BLOCK,
            limit: usize::MAX,
            oversized: Oversized::Keep,
            growth_shift: 0,
            allocator,
        }
    }

    /// The backing allocator.
    #[inline(always)]
    pub fn allocator(&self) -> &A {
        &self.allocator
    }

    /// The least that `used` can be without a [`retreat`](Self::retreat).
    #[inline(always)]
    pub fn below(&self) -> usize {
        self.position.get().below
    }

    /// The block that the cursor is in.
    #[inline]
    pub fn current(&self, used: usize) -> Option<Span> {
        self.spans(used).next()
    }

    /// The blocks that the cursor has passed through, from the current one back.
    #[inline]
    pub fn spans(&self, used: usize) -> impl Iterator<Item = Span> {
        let (mut next, mut filled) = (self.position.get().block, Some(self.filled(used)));
        iter::from_fn(move || {
            let block = next?;
            let (before, tag) = block.before.get();
            next = before.block;
            Some(Span {
                start: block.start(),
                capacity: block.capacity,
                filled: filled.take().unwrap_or(block.filled.get()),
                tag,
            })
        })
    }

    /// Whether nothing has been allocated since the chain advanced to the current block.
    pub fn is_current_unused(&self, used: usize) -> bool {
        used == self.below() && (self.newest()).is_some_and(|it| it.kind != Kind::Dedicated)
    }

    /// Undoes the last advance. Returns what was in use before it, and its tag.
    ///
    /// # Safety
    ///
    /// Nothing that was allocated since is used again. If that frees a dedicated block, no walk of
    /// the blocks is under way.
    pub unsafe fn retreat(&self) -> Option<(usize, u64)> {
        let block = self.newest()?;
        let (before, tag) = block.before.get();
        let mut used = self.position.replace(before).below;
        match block.kind {
            Kind::Standard => self.last_standard.set(block.child(true).get()),
            kind => {
                used -= usize::from(kind == Kind::Dedicated) * block.capacity;
                // SAFETY: passed on to the caller.
                unsafe { self.release_other(block) };
            }
        }
        Some((used, tag))
    }

    /// Frees everything, and stands at the start of a block if there is one: a block that holds
    /// `expected` bytes in one piece, or else the one where the last work began. Either way, the
    /// same work then needs no new block.
    ///
    /// # Safety
    ///
    /// Nothing in the chain is used again, and no walk of the blocks is under way.
    pub unsafe fn reset(&self, expected: usize, tag: u64) {
        self.position.take();
        self.last_standard.take();
        while let Some(block) = self.others.get() {
            // SAFETY: passed on to the caller.
            unsafe { self.release_other(block) };
        }
        // Padding will differ a little.
        let roomy = self.take_spare(expected.saturating_add((expected / 8).min(4096)));
        if let Some(block) = roomy.or_else(|| self.take_spare(self.first_capacity.get())) {
            self.push(block, 0, tag);
        }
    }

    /// Frees spare blocks, custom ones first and the largest of those first, until the capacity is
    /// at most `bytes` or none is left.
    ///
    /// # Safety
    ///
    /// No walk of the blocks is under way.
    pub unsafe fn shrink_to(&self, bytes: usize) {
        while self.capacity.get() > bytes
            && let Some(block) = (self.spares.largest())
                .map_or_else(|| self.take_spare(0), |it| self.spares.take(it.capacity))
        {
            // SAFETY: the block is unused, and in no list.
            unsafe { self.free(block) };
        }
    }

    /// The bytes in use in the current block.
    #[inline]
    fn filled(&self, used: usize) -> usize {
        let Position { floor, below, .. } = self.position.get();
        floor + (used - below)
    }

    /// The block of the last advance: a dedicated one, or else the current one.
    fn newest(&self) -> Link {
        let current = self.position.get().block;
        let is_later = |other: &BlockRef| other.before.get().0.block == current;
        self.others.get().filter(is_later).or(current)
    }

    /// The link to the first spare standard block.
    fn standard_link(&self) -> &Cell<Link> {
        (self.last_standard.get()).map_or(&self.standard, BlockRef::next)
    }

    /// The next standard block or, if that is too small, the smallest custom one that is not.
    fn take_spare(&self, capacity: usize) -> Link {
        let link = self.standard_link();
        match link.get().filter(|block| block.capacity >= capacity) {
            Some(block) => link.replace(block.next().get()),
            None => self.spares.take(capacity),
        }
    }

    /// Takes a block that is in no list into use.
    fn push(&self, block: BlockRef, used: usize, tag: u64) {
        let (before, filled) = (self.position.get(), self.filled(used));
        block.before.set((before, tag));
        let link = match block.kind {
            Kind::Standard => self.standard_link(),
            _ => &self.others,
        };
        block.next().set(link.replace(Some(block)));
        if block.kind == Kind::Standard {
            // Its second link leads back.
            (block.child(true)).set(self.last_standard.replace(Some(block)));
        }
        self.position.set(match block.kind {
            // The rest of the current block stays in use.
            Kind::Dedicated => Position {
                floor: filled,
                below: used + block.capacity,
                ..before
            },
            _ => {
                match before.block {
                    Some(left) => left.filled.set(filled),
                    None => self.first_capacity.set(block.capacity),
                }
                Position {
                    block: Some(block),
                    floor: 0,
                    below: used,
                }
            }
        });
    }

    /// # Safety
    ///
    /// The block is the first of `others`, and nothing in it is used again.
    unsafe fn release_other(&self, block: BlockRef) {
        self.others.set(block.next().get());
        match block.kind {
            // SAFETY: passed on to the caller.
            Kind::Dedicated => unsafe { self.free(block) },
            _ => self.spares.insert(block),
        }
    }

    /// # Safety
    ///
    /// The block is this chain's, is in no list, and is not used again.
    unsafe fn free(&self, block: BlockRef) {
        self.capacity.update(|capacity| capacity - block.capacity);
        // SAFETY: passed on to the caller.
        unsafe { block.free(&self.allocator) };
    }
}

impl<A: Allocator> Drop for BlockChain<A> {
    fn drop(&mut self) {
        // SAFETY: the owner has ended every use of the blocks.
        unsafe {
            self.reset(0, 0);
            self.retreat();
            self.shrink_to(0);
        }
    }
}
