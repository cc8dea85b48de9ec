//! How a block arena gets more room.
//!
//! The backing allocator may use this very arena, through a low-memory handler. So the arena's
//! state is whole during each call of it, and is read afresh afterwards.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::header::{self, BlockRef, Position};
use super::{BlockArena, Oversized};
use crate::arena::{ArenaError, ArenaErrorKind, cursor};
use crate::{Allocator, poison};

fn can_hold(block: BlockRef, layout: Layout) -> bool {
    cursor::fits(block.start().addr(), block.capacity(), layout)
}

impl<A: Allocator> BlockArena<A> {
    /// Makes sure that `bytes` more, alignment padding included, can be allocated with no call to the
    /// backing allocator. The room is kept by rewinds.
    pub fn reserve(&self, bytes: usize) -> Result<(), ArenaError> {
        let has_room = |block: BlockRef| block.capacity() >= bytes;
        if self.cursor.room() >= bytes || self.spares().any(has_room) {
            return Ok(());
        }
        let layout = Layout::array::<u8>(bytes)
            .map_err(|_| ArenaError::too_many::<u8>(bytes, self.cursor.room()))?;
        let block = (self.new_block(bytes, bytes.max(self.block_size)))
            .map_err(|kind| self.refusal(kind, layout))?;
        block.next.set(self.spare_link().replace(Some(block)));
        Ok(())
    }

    pub(super) fn spares(&self) -> impl Iterator<Item = BlockRef> {
        header::list(self.spare_link().get())
    }

    /// Serves a request that does not fit the current block.
    #[cold]
    #[inline(never)]
    pub(super) fn overflow(&self, layout: Layout) -> Result<NonNull<u8>, ArenaErrorKind> {
        if layout.size() == 0 {
            return Ok(layout.dangling_ptr());
        }
        let block = match self.take_spare(layout) {
            Some(block) => block,
            None => {
                let needed = header::capacity_for(layout);
                let wanted = match self.oversized {
                    Oversized::Keep => needed.max(self.block_size).max(self.capacity.get()),
                    _ if needed <= self.block_size => self.block_size,
                    Oversized::OwnBlock => return self.give_own_block(layout),
                    Oversized::Refuse => return Err(ArenaErrorKind::Oversized),
                };
                let block = self.new_block(needed, wanted)?;
                self.overflows.set(self.overflows.get() + 1);
                block
            }
        };
        self.enter(block);
        self.cursor.bump(layout).ok_or(ArenaErrorKind::TooLarge)
    }

    /// Counts and describes a refusal.
    #[cold]
    #[inline(never)]
    pub(super) fn refusal(&self, kind: ArenaErrorKind, layout: Layout) -> ArenaError {
        self.failures.set(self.failures.get() + 1);
        let available = match kind {
            ArenaErrorKind::LimitReached => self.allowance().max(self.largest_free()),
            ArenaErrorKind::Oversized => self.block_size,
            _ => self.cursor.room(),
        };
        ArenaError::new(kind, layout, available)
    }

    fn allowance(&self) -> usize {
        self.limit.saturating_sub(self.capacity.get())
    }

    /// A block in no list, as large as `wanted` if the limit and the backing allocator allow that.
    fn new_block(&self, needed: usize, wanted: usize) -> Result<BlockRef, ArenaErrorKind> {
        header::layout_for(needed).ok_or(ArenaErrorKind::TooLarge)?;
        if needed > self.allowance() {
            return Err(ArenaErrorKind::LimitReached);
        }
        let wanted = wanted.min(self.allowance());
        let allocate = |capacity| BlockRef::allocate(&self.allocator, capacity);
        let block = allocate(wanted)
            .or_else(|| (needed < wanted).then(|| allocate(needed))?)
            .ok_or(ArenaErrorKind::OutOfMemory)?;
        self.capacity.set(self.capacity.get() + block.capacity());
        Ok(block)
    }

    /// Unlinks the first spare block that can hold a layout.
    fn take_spare(&self, layout: Layout) -> Option<BlockRef> {
        let mut previous: Option<BlockRef> = None;
        for block in self.spares() {
            if can_hold(block, layout) {
                let link = previous.as_ref().map_or(self.spare_link(), |it| &it.next);
                link.set(block.next.get());
                return Some(block);
            }
            previous = Some(block);
        }
        None
    }

    /// Makes a block that is in no list the current one. Blocks stay in the order of their use, so
    /// the same work after a rewind finds each one first in line.
    fn enter(&self, block: BlockRef) {
        // SAFETY: an unused block can become a spare one again, and the new block is all free.
        unsafe {
            if let Some(current) = self.current.get()
                && current.before.get().used() == self.used()
            {
                self.move_to(current.before.get());
            }
            block.before.set(self.position());
            block.next.set(self.spare_link().replace(Some(block)));
            self.move_to(Position {
                block: Some(block),
                free: block.start(),
                floor: block.start(),
                below: self.used(),
            });
        }
    }

    /// The rest of the current block stays in use, above a new floor.
    fn give_own_block(&self, layout: Layout) -> Result<NonNull<u8>, ArenaErrorKind> {
        let needed = header::capacity_for(layout);
        let block = self.new_block(needed, needed)?;
        self.overflows.set(self.overflows.get() + 1);
        block.before.set(self.position());
        block.next.set(self.own_blocks.replace(Some(block)));
        self.set_floor(self.cursor.start(), self.used() + needed);
        let start = block.start();
        let aligned = start.map_addr(|at| at.next_multiple_of(layout.align()));
        // SAFETY: the block's capacity covers the padding and the request.
        unsafe {
            poison::allow(aligned, layout.size());
            Ok(NonNull::new_unchecked(aligned))
        }
    }
}
