//! The blocks of one thread's scratch or frame arena. Each is used from its end downwards.
//!
//! A low-memory handler may use the very arena that is growing. So the chain is whole during each
//! call of the heap, and its callers read their cursors afresh afterwards.

use std::alloc::Layout;
use std::cell::Cell;
use std::iter;
use std::ptr::NonNull;

use super::cursors::{NO_MARK, place};
use super::figures::Figures;
use crate::status::{LARDER_OUT_OF_MEMORY, Outcome, fail};
use crate::{HEAP, backing};

/// Small, since each thread has its own. It includes the header.
const FIRST_BLOCK: usize = 16 << 10;

#[repr(align(16))]
pub(super) struct Header {
    capacity: usize,
    next: Cell<Option<Block>>,
    /// The bytes in use in earlier blocks.
    below: Cell<usize>,
    /// The cursor's top when the arena turned to this block.
    pub(super) top_before: Cell<usize>,
    /// The previous block's innermost scratch mark.
    pub(super) mark_before: Cell<u64>,
}

/// A block that stays allocated for as long as its chain can reach it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Block(NonNull<Header>);

impl Block {
    pub(super) fn start(self) -> usize {
        self.0.as_ptr().expose_provenance() + size_of::<Header>()
    }

    pub(super) fn end(self) -> usize {
        self.start() + self.capacity
    }

    /// The lowest top at which the whole arena uses no more than `bytes`.
    pub(super) fn top_at(self, bytes: usize) -> usize {
        self.end() - bytes.saturating_sub(self.below.get()).min(self.capacity)
    }
}

impl std::ops::Deref for Block {
    type Target = Header;

    fn deref(&self) -> &Header {
        // SAFETY: the block is allocated, and its header is only ever shared.
        unsafe { self.0.as_ref() }
    }
}

fn list(first: &Cell<Option<Block>>) -> impl Iterator<Item = Block> + use<> {
    iter::successors(first.get(), |block| block.next.get())
}

pub(super) struct Chain {
    /// The current block first.
    in_use: Cell<Option<Block>>,
    /// The largest first, so that steady work soon stays within one block.
    spare: Cell<Option<Block>>,
    /// With headers.
    size: Cell<usize>,
    figures: &'static Figures,
}

impl Chain {
    pub(super) fn new(figures: &'static Figures) -> Self {
        Self {
            in_use: Cell::new(None),
            spare: Cell::new(None),
            size: Cell::new(0),
            figures,
        }
    }

    pub(super) fn current(&self) -> Option<Block> {
        self.in_use.get()
    }

    /// The blocks in use, from the current one back.
    pub(super) fn blocks(&self) -> impl Iterator<Item = Block> {
        list(&self.in_use)
    }

    /// The bytes in use, with padding but without the rests of blocks that were left.
    pub(super) fn used(&self, top: usize) -> usize {
        (self.current()).map_or(0, |block| block.below.get() + (block.end() - top))
    }

    /// Where a request would lie in the current block.
    pub(super) fn place(&self, layout: Layout, top: usize) -> Option<usize> {
        place(layout, self.current()?.start(), top)
    }

    /// Makes sure that the largest spare block can hold a request that the current one cannot.
    pub(super) fn prepare(&self, layout: Layout) -> Outcome {
        let fits = |block: Block| place(layout, block.start(), block.end()).is_some();
        if !self.spare.get().is_some_and(fits) {
            self.grow(layout.size() + layout.align().saturating_sub(align_of::<Header>()))?;
            self.figures.count_overflow();
        }
        Ok(())
    }

    pub(super) fn reserve(&self, bytes: usize, top: usize) -> Outcome {
        let room = self.current().map_or(0, |block| top - block.start());
        let spare = self.spare.get().map_or(0, |block| block.capacity);
        if room.max(spare) < bytes {
            self.grow(bytes)?;
        }
        Ok(())
    }

    /// Adds a spare block, which doubles the arena if the heap allows that.
    fn grow(&self, bytes: usize) -> Outcome {
        let refuse = |cause: &dyn std::fmt::Display| {
            self.figures.count_failure();
            let name = self.figures.name;
            fail(
                LARDER_OUT_OF_MEMORY,
                format_args!("{name} cannot grow by {bytes} bytes: {cause}"),
            )
        };
        let with_size = |size| Layout::from_size_align(size, align_of::<Header>()).ok();
        let needed = (bytes.checked_add(size_of::<Header>()).and_then(with_size))
            .ok_or_else(|| refuse(&"the size is too large for this machine"))?
            .pad_to_align();
        let wanted =
            with_size(self.size.get().max(FIRST_BLOCK)).filter(|it| it.size() > needed.size());
        let allocate = |layout: Layout| backing::allocate(layout).map(|at| (at, layout.size()));
        let (start, size) = (wanted.and_then(|wanted| allocate(wanted).ok()))
            .map_or_else(|| allocate(needed), Ok)
            .map_err(|error| refuse(&error))?;
        let header = Header {
            capacity: size - size_of::<Header>(),
            next: Cell::new(None),
            below: Cell::new(0),
            top_before: Cell::new(0),
            mark_before: Cell::new(NO_MARK),
        };
        // SAFETY: the memory is new, and starts with room for a header.
        unsafe { start.cast().write(header) };
        self.shelve(Block(start.cast()));
        self.size.update(|total| total + size);
        self.figures.add_capacity(size - size_of::<Header>());
        Ok(())
    }

    fn shelve(&self, block: Block) {
        let larger = list(&self.spare)
            .take_while(|it| it.capacity > block.capacity)
            .last();
        let link = larger.as_ref().map_or(&self.spare, |it| &it.next);
        block.next.set(link.replace(Some(block)));
    }

    /// Turns from the current block, where the cursor stands at `top`, to the largest spare one.
    pub(super) fn enter(&self, top: usize) -> Option<Block> {
        let block = self.spare.get()?;
        self.spare.set(block.next.get());
        block.below.set(self.used(top));
        block.top_before.set(top);
        block.next.set(self.in_use.replace(Some(block)));
        Some(block)
    }

    /// Makes the current block a spare one.
    pub(super) fn leave(&self) -> Option<Block> {
        let block = self.current()?;
        self.in_use.set(block.next.get());
        self.shelve(block);
        Some(block)
    }

    pub(super) fn leave_all(&self) {
        while self.leave().is_some() {}
    }

    pub(super) fn free_spares(&self) {
        while let Some(block) = self.spare.get() {
            self.spare.set(block.next.get());
            self.size
                .update(|total| total - block.capacity - size_of::<Header>());
            self.figures.remove_capacity(block.capacity);
            // SAFETY: the block is the heap's, holds nothing, and has left the chain.
            unsafe { HEAP.free(block.0.cast()) };
        }
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        self.leave_all();
        self.free_spares();
    }
}
