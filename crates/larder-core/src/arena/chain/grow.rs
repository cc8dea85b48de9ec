//! How a chain gets more room.
//!
//! The backing allocator may use this very arena, through a low-memory handler. So the chain is
//! whole during each call of it, and the owner's cursor is read only afterwards.

use core::alloc::Layout;
use core::iter;

use super::BlockChain;
use super::header::{self, BlockRef, Kind};
use crate::Allocator;
use crate::arena::{ArenaErrorKind, Oversized};

impl<A: Allocator> BlockChain<A> {
    /// Takes a block that can hold `layout` into use. Once the block is found, `leave` gives the
    /// bytes in use and a tag to keep with it; it may [`retreat`](Self::retreat) first.
    ///
    /// The block is now the current one, unless it is dedicated to this request: then its start is
    /// returned, and all of it counts as used.
    pub fn advance(
        &self,
        layout: Layout,
        leave: impl FnOnce() -> (usize, u64),
    ) -> Result<Option<*mut u8>, ArenaErrorKind> {
        let needed = header::capacity_for(layout);
        let block = (self.take_spare(needed)).map_or_else(|| self.overflow(needed), Ok)?;
        let (used, tag) = leave();
        self.push(block, used, tag);
        self.standard_link().get().inspect(|next| next.prefetch());
        Ok((block.kind == Kind::Dedicated).then(|| block.start()))
    }

    /// Makes sure of `bytes` in one piece, given the `room` that the current block has left.
    pub fn reserve(&self, bytes: usize, room: usize) -> Result<(), ArenaErrorKind> {
        let largest = self.largest_spare().max(room);
        if bytes <= largest {
            return Ok(());
        }
        let wanted = match bytes <= self.block_size {
            true => self.block_size,
            // Otherwise reserves that creep upward would each add a whole block.
            false => rounded(bytes.max(largest + largest / 2)),
        };
        let block = self.new_block(bytes, wanted, Kind::Custom)?;
        match block.kind {
            Kind::Standard => block.next().set(self.standard_link().replace(Some(block))),
            _ => self.spares.insert(block),
        }
        Ok(())
    }

    /// How much more capacity the limit allows.
    pub(in crate::arena) fn allowance(&self) -> usize {
        self.limit.saturating_sub(self.capacity.get())
    }

    #[cold]
    fn overflow(&self, needed: usize) -> Result<BlockRef, ArenaErrorKind> {
        let (capacity, is_oversized) = (self.capacity.get(), needed > self.block_size);
        let block = match self.oversized {
            // The slack lets a large buffer and a few small requests share the block next time.
            Oversized::Keep if is_oversized || capacity > 0 => {
                let step = capacity >> self.growth_shift;
                let wanted = needed.saturating_add(self.block_size).max(step);
                self.new_block(needed, rounded(wanted), Kind::Custom)
            }
            // Each turn to another block costs cache misses, so a large arena gets fewer, larger ones.
            Oversized::OwnBlock if !is_oversized => {
                let wanted = rounded(capacity / 8).min(self.largest_block);
                self.new_block(needed, wanted.max(self.block_size), Kind::Custom)
            }
            _ if !is_oversized => self.new_block(needed, self.block_size, Kind::Custom),
            Oversized::OwnBlock => self.new_block(needed, needed, Kind::Dedicated),
            _ => Err(ArenaErrorKind::Oversized),
        }?;
        self.overflows.update(|overflows| overflows + 1);
        Ok(block)
    }

    /// A block in no list, as large as `wanted` if the limit and the backing allocator allow that.
    /// It is of this kind unless it has the standard size.
    fn new_block(
        &self,
        needed: usize,
        wanted: usize,
        kind: Kind,
    ) -> Result<BlockRef, ArenaErrorKind> {
        header::layout_for(needed).ok_or(ArenaErrorKind::TooLarge)?;
        if needed > self.allowance() {
            return Err(ArenaErrorKind::LimitReached);
        }
        // Falling back by steps keeps a nearly full heap from giving each request its own block.
        let smaller = |&size: &usize| match rounded(size / 8) {
            _ if size == needed => None,
            step if step < size && step >= needed.max(self.block_size) => Some(step),
            _ => Some(needed),
        };
        let block = iter::successors(Some(wanted.min(self.allowance())), smaller)
            .find_map(|size| {
                let is_standard = size == self.block_size;
                let kind = if is_standard { Kind::Standard } else { kind };
                BlockRef::allocate(&self.allocator, size, kind)
            })
            .ok_or(ArenaErrorKind::OutOfMemory)?;
        self.capacity.update(|capacity| capacity + block.capacity);
        Ok(block)
    }
}

/// Leaves a block's end as aligned as its start.
fn rounded(bytes: usize) -> usize {
    bytes.checked_next_multiple_of(16).unwrap_or(bytes)
}
