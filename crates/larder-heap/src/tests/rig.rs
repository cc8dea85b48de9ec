//! A heap on the mock, with every block judged by the shadow model.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;

use larder_testkit::Shadow;
pub(super) use larder_testkit::{Block, Rng};

use crate::central::Central;
use crate::local::Local;
use crate::segment::HEADER;
use crate::{Class, HeapErrorKind, Kind, usable_size};
use larder_sys::mock::Mock;

pub(super) const KIB: usize = 1 << 10;
pub(super) const MIB: usize = 1 << 20;
pub(super) const PAGE_SIZES: [usize; 3] = [4 * KIB, 16 * KIB, 64 * KIB];

/// More than the records of a few threads and one segment take.
pub(super) const RECORDS: usize = 512 * KIB;

pub(super) fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, 16).unwrap()
}

#[derive(Clone, Copy)]
pub(super) struct Rig {
    pub(super) central: &'static Central<Mock>,
    pub(super) os: &'static Mock,
    shadow: &'static Shadow,
}

/// Stands for one thread. A test may play several of them in turn.
#[derive(Clone, Copy)]
pub(super) struct TestThread {
    rig: Rig,
    pub(super) local: Option<Local>,
}

/// A block that the model does not judge, so that it can be large at no cost. Dropping it frees it.
pub(super) struct Untouched {
    thread: TestThread,
    start: NonNull<u8>,
}

impl Untouched {
    pub(super) fn range(&self) -> Range<usize> {
        // SAFETY: the block is live.
        self.start.addr().get()..self.start.addr().get() + unsafe { usable_size(self.start) }
    }

    /// Says whether that could be done without a new block.
    pub(super) fn resize(&mut self, size: usize) -> bool {
        // SAFETY: the block is live and ours.
        let start = unsafe { self.thread.rig.central.resize(self.start, layout(size)) };
        start.inspect(|&start| self.start = start).is_some()
    }
}

impl Drop for Untouched {
    fn drop(&mut self) {
        // SAFETY: the block is live and ours.
        unsafe { self.thread.rig.central.free(self.thread.local, self.start) }
    }
}

impl Rig {
    pub(super) fn new(page_size: usize) -> Self {
        let central = &*Box::leak(Box::new(Central::new(Mock::new(page_size))));
        Self {
            central,
            os: &central.os,
            shadow: Box::leak(Box::default()),
        }
    }

    pub(super) fn thread(self) -> TestThread {
        let local = Some(self.central.acquire_heap().unwrap());
        TestThread { rig: self, local }
    }

    /// A thread that has no heap of its own.
    pub(super) fn visitor(self) -> TestThread {
        TestThread {
            rig: self,
            local: None,
        }
    }

    /// Runs the heap's own check, and compares its books with the system's.
    #[track_caller]
    pub(super) fn check(self) {
        self.central.check().unwrap();
        let stats = self.central.stats();
        assert_eq!(stats.committed, self.os.committed());
        assert_eq!(stats.mapped, self.os.mapped());
    }

    #[track_caller]
    pub(super) fn assert_only_records_are_left(self) {
        self.check();
        // The last page of small blocks may lie in a segment of its own.
        let committed = self.os.committed();
        assert!(
            committed <= RECORDS + HEADER,
            "{committed} bytes are committed"
        );
    }
}

impl TestThread {
    pub(super) fn try_alloc(self, layout: Layout, zeroed: bool) -> Result<Block, HeapErrorKind> {
        let (size, align, shadow) = (layout.size(), layout.align(), self.rig.shadow);
        let cached = self.local.zip(Class::of(layout)).filter(|_| !zeroed);
        let start = match cached.and_then(|(local, class)| local.pop(class)) {
            Some(start) => start,
            None => match self.rig.central.allocate(self.local, layout)? {
                block if zeroed => block.zeroed(),
                block => block.start,
            },
        };
        // SAFETY: the block is new, and `size` bytes long.
        let admitted = unsafe {
            assert!(usable_size(start) >= size);
            if zeroed {
                shadow.admit_zeroed(start, size, align)
            } else {
                shadow.admit(start, size, align)
            }
        };
        Ok(admitted.unwrap())
    }

    #[track_caller]
    pub(super) fn alloc(self, size: usize) -> Block {
        self.try_alloc(layout(size), false).unwrap()
    }

    pub(super) fn alloc_many(self, count: usize, size: usize) -> Vec<Block> {
        (0..count).map(|_| self.alloc(size)).collect()
    }

    pub(super) fn try_untouched(self, size: usize) -> Option<Untouched> {
        let start = self
            .rig
            .central
            .allocate(self.local, layout(size))
            .ok()?
            .start;
        Some(Untouched {
            thread: self,
            start,
        })
    }

    #[track_caller]
    pub(super) fn untouched(self, size: usize) -> Untouched {
        self.try_untouched(size).unwrap()
    }

    /// Resizes a block if that needs no copy, and otherwise returns it as it was.
    pub(super) fn resize(self, block: Block, new: Layout) -> Block {
        let (start, size, shadow) = (block.start(), block.size(), self.rig.shadow);
        let old = shadow.retire(block).unwrap();
        // SAFETY: the block is live and ours.
        let admitted = unsafe {
            match self.rig.central.resize(start, new) {
                Some(start) => shadow.admit_resized(old, start, new.size(), new.align()),
                None => shadow.admit_resized(old, start, size, 1),
            }
        };
        admitted.unwrap()
    }

    pub(super) fn free(self, block: Block) {
        let start = block.start();
        self.rig.shadow.retire(block).unwrap();
        // SAFETY: the block is live, and has left the model.
        unsafe {
            if let (Kind::Classed(class), Some(local)) = (Kind::of(start), self.local)
                && local.push(class, start)
            {
                return;
            }
            self.rig.central.free(self.local, start);
        }
    }

    pub(super) fn free_all(self, blocks: impl IntoIterator<Item = Block>) {
        blocks.into_iter().for_each(|block| self.free(block));
    }

    pub(super) fn trim(self) -> usize {
        self.rig.central.trim(self.local)
    }

    /// Lets time pass, while this thread goes on allocating at the pace of a quiet game.
    pub(super) fn run_for(self, ms: u64) {
        for _ in 0..ms.div_ceil(10) {
            self.rig.os.advance(10);
            (0..20).for_each(|_| self.free(self.alloc(16)));
        }
    }

    /// Ends the thread. No copy of the thread may be used afterwards.
    pub(super) fn leave(self) {
        if let Some(local) = self.local {
            // SAFETY: the tests keep to the rule above.
            unsafe { self.rig.central.release_heap(local) };
        }
    }
}
