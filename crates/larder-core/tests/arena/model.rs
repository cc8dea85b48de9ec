//! What should be live in an arena, and random requests that are judged against it.

use larder_core::Allocator;
use larder_core::arena::Mark;
use larder_testkit::{Block, Rng, Shadow};

use crate::layout;

struct Live {
    block: Block,
    align: usize,
    /// How many marks there were when it was last allocated or resized.
    depth: usize,
}

pub struct Model<'s> {
    shadow: &'s Shadow,
    live: Vec<Live>,
    marks: Vec<Mark>,
    pub refusals: u64,
}

impl<'s> Model<'s> {
    pub fn new(shadow: &'s Shadow) -> Self {
        Self {
            shadow,
            live: Vec::new(),
            marks: Vec::new(),
            refusals: 0,
        }
    }

    /// Allocates, resizes or frees, and verifies every live block.
    pub fn request(&mut self, arena: &dyn Allocator, rng: &mut Rng) {
        let (size, align) = (rng.log_uniform(0..=700), 1 << rng.log_uniform(0..=8));
        let depth = self.marks.len();
        let block = if self.live.is_empty() || rng.one_in(2) {
            self.allocate(arena, size, align, rng.one_in(4))
        } else {
            let newest = self.live.len() - 1;
            let index = if rng.one_in(3) {
                rng.below(newest + 1)
            } else {
                newest
            };
            // A block from before a mark stays as it is, so that the mark stays good.
            if self.live[index].depth < depth {
                return;
            }
            let old = self.live.remove(index);
            if rng.one_in(3) {
                return self.free(arena, old);
            }
            self.resize(arena, old, size, align)
        };
        match block {
            Some(block) => self.live.push(Live {
                block,
                align,
                depth,
            }),
            None => self.refusals += 1,
        }
        self.verify();
    }

    fn allocate(
        &self,
        arena: &dyn Allocator,
        size: usize,
        align: usize,
        zeroed: bool,
    ) -> Option<Block> {
        // SAFETY: the block is new, and is retired before it is freed.
        let admitted = unsafe {
            if zeroed {
                let start = arena.allocate_zeroed(layout(size, align)).ok()?;
                self.shadow.admit_zeroed(start.cast(), size, align)
            } else {
                let start = arena.allocate(layout(size, align)).ok()?;
                self.shadow.admit(start.cast(), size, align)
            }
        };
        Some(admitted.unwrap())
    }

    fn free(&self, arena: &dyn Allocator, old: Live) {
        let (start, layout) = (old.block.start(), layout(old.block.size(), old.align));
        self.shadow.retire(old.block).unwrap();
        // SAFETY: the block was live with this layout.
        unsafe { arena.deallocate(start, layout) };
        self.verify();
    }

    fn resize(
        &mut self,
        arena: &dyn Allocator,
        old: Live,
        size: usize,
        align: usize,
    ) -> Option<Block> {
        let (start, before) = (old.block.start(), layout(old.block.size(), old.align));
        let contents = self.shadow.retire(old.block).unwrap();
        // SAFETY: the block is live with that layout, and stays so if the call fails.
        unsafe {
            let resized = match size >= before.size() {
                true => arena.grow(start, before, layout(size, align)),
                false => arena.shrink(start, before, layout(size, align)),
            };
            let Ok(resized) = resized else {
                let kept = self
                    .shadow
                    .admit_resized(contents, start, before.size(), old.align);
                self.live.push(Live {
                    block: kept.unwrap(),
                    ..old
                });
                return None;
            };
            Some(
                (self
                    .shadow
                    .admit_resized(contents, resized.cast(), size, align))
                .unwrap(),
            )
        }
    }

    pub fn verify(&self) {
        self.live
            .iter()
            .for_each(|live| live.block.verify().unwrap());
    }

    pub fn live_bytes(&self) -> u64 {
        self.live.iter().map(|live| live.block.size() as u64).sum()
    }

    pub fn push_mark(&mut self, mark: Mark) {
        self.marks.push(mark);
    }

    /// Picks a mark, and retires what restoring it frees.
    pub fn pop_mark(&mut self, rng: &mut Rng) -> Option<Mark> {
        let index = rng.below(self.marks.len().max(1));
        let mark = *self.marks.get(index)?;
        self.retire_from(index + 1);
        self.marks.truncate(index);
        Some(mark)
    }

    pub fn clear(&mut self) {
        self.retire_from(0);
        self.marks.clear();
    }

    fn retire_from(&mut self, depth: usize) {
        for live in self.live.extract_if(.., |live| live.depth >= depth) {
            self.shadow.retire(live.block).unwrap();
        }
    }
}
