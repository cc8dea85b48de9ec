//! Allocations of real memory, whose contents are checked as they move.

use std::slice;

use larder_core::range::{HostMemory, Move, RangeAllocator, RangeHandle};
use larder_testkit::{Rng, Shadow};

pub type Moves = Vec<Move<*mut u8>>;

pub struct Item {
    pub handle: RangeHandle,
    pub start: *mut u8,
    align: u64,
    contents: Vec<u8>,
}

pub struct Scene {
    pub ranges: RangeAllocator<HostMemory>,
    pub items: Vec<Item>,
    shadow: Shadow,
    /// What the pending plan's copies may touch, but for the items' own ranges.
    copying: Vec<(*mut u8, u64)>,
    /// With their fences.
    waiting: Vec<(u64, *mut u8, u64)>,
    moves: Moves,
}

impl Scene {
    pub fn new(ranges: RangeAllocator<HostMemory>) -> Self {
        Self {
            ranges: ranges.with_kept_chunks(0),
            items: Vec::new(),
            shadow: Shadow::new(),
            copying: Vec::new(),
            waiting: Vec::new(),
            moves: Vec::new(),
        }
    }

    pub fn chunks(&self) -> usize {
        self.ranges.chunks().count()
    }

    pub fn add(&mut self, rng: &mut Rng, largest: usize) {
        let (size, align) = (16 * rng.log_uniform(1..=largest / 16), 1 << rng.below(8));
        let (handle, start) = self.ranges.try_alloc(size as u64, align).unwrap();
        (self.shadow.claim(start.addr() as u64, size as u64, align)).unwrap();
        let contents = rng.next_u64().to_le_bytes().repeat(size / 8);
        // SAFETY: the range is live, and has this size.
        unsafe { start.copy_from(contents.as_ptr(), size) };
        self.items.push(Item {
            handle,
            start,
            align,
            contents,
        });
    }

    pub fn remove(&mut self, rng: &mut Rng) {
        let item = self.items.swap_remove(rng.below(self.items.len()));
        let size = item.contents.len() as u64;
        self.ranges.free(item.handle).unwrap();
        match self.moves.iter().any(|step| step.handle == item.handle) {
            true => self.copying.push((item.start, size)),
            false => self.shadow.release(item.start.addr() as u64, size).unwrap(),
        }
    }

    pub fn plan(&mut self, budget: u64) -> Moves {
        self.moves = self.ranges.plan_moves(budget).unwrap();
        assert!(self.moves.iter().map(|step| step.size).sum::<u64>() <= budget);
        for step in &self.moves {
            let item = self
                .items
                .iter()
                .find(|item| item.handle == step.handle)
                .unwrap();
            assert_eq!(
                (step.from, step.size),
                (item.start, item.contents.len() as u64)
            );
            (self
                .shadow
                .claim(step.to.addr() as u64, step.size, item.align))
            .unwrap();
            self.copying.push((step.to, step.size));
        }
        self.moves.clone()
    }

    /// Makes every copy as late as it can be, and commits all but the skipped ones.
    pub fn commit(&mut self, skipped: &[RangeHandle], fence: Option<u64>) {
        for step in self.moves.drain(..) {
            // SAFETY: both ranges stay until the plan ends, whatever has been freed.
            unsafe {
                step.to
                    .copy_from_nonoverlapping(step.from, step.size as usize)
            };
            let item = self
                .items
                .iter_mut()
                .find(|item| item.handle == step.handle);
            match item {
                Some(item) if skipped.contains(&item.handle) => {
                    self.ranges.skip_move(item.handle).unwrap();
                }
                Some(item) => {
                    let spare = self.copying.iter_mut().find(|range| range.0 == step.to);
                    (spare.unwrap().0, item.start) = (step.from, step.to);
                }
                None => {}
            }
        }
        match fence {
            Some(fence) => self.ranges.commit_moves_after(fence),
            None => self.ranges.commit_moves(),
        }
        self.end_plan(fence);
    }

    pub fn cancel(&mut self) {
        self.moves.clear();
        self.ranges.cancel_moves();
        self.end_plan(None);
    }

    fn end_plan(&mut self, fence: Option<u64>) {
        for (start, size) in self.copying.drain(..) {
            match fence {
                Some(fence) => self.waiting.push((fence, start, size)),
                None => self.shadow.release(start.addr() as u64, size).unwrap(),
            }
        }
    }

    pub fn retire(&mut self, completed: u64) {
        self.ranges.retire(completed);
        for (_, start, size) in self.waiting.extract_if(.., |range| range.0 <= completed) {
            self.shadow.release(start.addr() as u64, size).unwrap();
        }
    }

    pub fn check(&mut self) {
        self.ranges.check().unwrap();
        let claimed = self
            .shadow
            .live()
            .into_iter()
            .map(|run| run.end - run.start);
        assert_eq!(self.ranges.stats().used, claimed.sum::<u64>());
        for item in &self.items {
            assert_eq!(self.ranges.pointer(item.handle), Ok(item.start));
            assert_eq!(self.ranges.handle_at(&item.start), Ok(item.handle));
            // SAFETY: the range is live, and was filled.
            let bytes = unsafe { slice::from_raw_parts(item.start, item.contents.len()) };
            assert!(bytes == item.contents);
        }
    }
}
