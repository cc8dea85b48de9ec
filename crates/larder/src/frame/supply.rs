//! The memory that the threads of a frame share out.
//!
//! If each thread's arena kept its blocks, each would grow whenever a job first ran on that thread.
//! So the arenas only borrow their blocks from one *stock*, and return them when the frame ends.
//!
//! ```text
//! stock:  | taken | each arena's first block, as large as its last use | blocks on demand → | free |
//! ```

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use larder_core::arena::{ArenaError, BlockArena, BlockChain};
use larder_core::{AllocError, Allocator, checker};

use crate::backing::{self, Backing};
use crate::handle::Epoch;

pub(super) type FrameArena = BlockArena<Lender>;

/// No two blocks share a pair of cache lines.
const LINE: usize = 128;
const HEADER: usize = BlockChain::<Lender>::HEADER;
/// The least that a thread takes, with the header.
const LEAST_BLOCK: usize = 4096;
/// How many threads can join in a later frame with no call to the heap.
const THREADS: usize = 64;

/// What a block that holds `bytes` takes of a stock.
fn footprint(bytes: usize) -> usize {
    (bytes.saturating_add(HEADER + LINE - 1) & !(LINE - 1)).max(LEAST_BLOCK)
}

/// A view of a heap block, whose first line counts how many of the `len` bytes after it are taken.
#[derive(Clone, Copy)]
struct Stock {
    start: NonNull<u8>,
    len: usize,
}

impl Stock {
    const EMPTY: Self = Self {
        start: NonNull::dangling(),
        len: 0,
    };

    fn layout(len: usize) -> Option<Layout> {
        Layout::from_size_align(len.checked_add(LINE)?, LINE).ok()
    }

    fn allocate(len: usize) -> Option<Self> {
        if len == 0 {
            return Some(Self::EMPTY);
        }
        let block = Backing.allocate(Self::layout(len)?).ok()?.cast::<u8>();
        // SAFETY: the block is new, and has room for both parts. `free` allows it again.
        unsafe {
            block.cast().write(AtomicUsize::new(0));
            let start = block.add(LINE);
            checker::forbid(start.as_ptr(), len);
            Some(Self { start, len })
        }
    }

    /// # Safety
    ///
    /// No view of the stock and none of its blocks is used again.
    unsafe fn free(self) {
        if let Some(layout) = Self::layout(self.len).filter(|_| self.len > 0) {
            // SAFETY: passed on to the caller.
            unsafe {
                checker::allow(self.start.as_ptr(), self.len);
                Backing.deallocate(self.start.sub(LINE), layout);
            }
        }
    }

    fn taken(&self) -> Option<&AtomicUsize> {
        // SAFETY: the count lies there until `free`.
        (self.len > 0).then(|| unsafe { self.start.sub(LINE).cast().as_ref() })
    }

    fn take(self, layout: Layout) -> Option<NonNull<u8>> {
        let size = layout.size().next_multiple_of(LINE);
        let fits = |at: usize| (layout.align() <= LINE && size <= self.len - at).then(|| at + size);
        // `&mut` access to the arenas lies between two users of a byte, so this orders nothing.
        let at = self.taken()?.try_update(Relaxed, Relaxed, fits).ok()?;
        // SAFETY: the bytes lie in the stock, and were free.
        unsafe {
            checker::allow(self.start.add(at).as_ptr(), layout.size());
            Some(self.start.add(at))
        }
    }

    fn contains(self, block: NonNull<u8>) -> bool {
        block.addr().get().wrapping_sub(self.start.addr().get()) < self.len
    }
}

/// One arena's source of blocks: the stock, and the heap once that has run out.
pub(super) struct Lender {
    stock: Cell<Stock>,
    /// The frame that the blocks are lent for.
    epoch: Cell<Epoch>,
    /// The blocks that came from the heap, and their bytes.
    from_heap: Cell<(u64, usize)>,
}

impl Lender {
    fn new(stock: Stock, epoch: Epoch) -> Self {
        Self {
            stock: Cell::new(stock),
            epoch: Cell::new(epoch),
            from_heap: Cell::new((0, 0)),
        }
    }

    #[inline(always)]
    pub(super) fn epoch(&self) -> Epoch {
        self.epoch.get()
    }
}

// SAFETY: a stock hands out each byte once in a frame. It changes only while the lender has no block.
unsafe impl Allocator for Lender {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if let Some(block) = self.stock.get().take(layout) {
            return Ok(NonNull::slice_from_raw_parts(block, layout.size()));
        }
        let block = Backing.allocate(layout)?;
        (self.from_heap).update(|(blocks, bytes)| (blocks + 1, bytes + layout.size()));
        Ok(block)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe {
            match self.stock.get().contains(block) {
                true => checker::forbid(block.as_ptr(), layout.size()),
                false => Backing.deallocate(block, layout),
            }
        }
    }
}

/// What the arenas took in one frame.
#[derive(Default)]
pub(super) struct Demand {
    pub(super) arenas: usize,
    /// The sum of their peaks, and the highest.
    pub(super) used: usize,
    most: usize,
    /// The blocks that the stock could not give, and their bytes.
    pub(super) overflows: u64,
    overflow_bytes: usize,
}

impl Demand {
    /// Frees all that is in an arena, takes its blocks back, and returns its peak.
    pub(super) fn collect(&mut self, arena: &mut FrameArena) -> usize {
        let peak = arena.reset_and_take_peak();
        arena.trim();
        let (blocks, bytes) = arena.allocator().from_heap.take();
        self.arenas += 1;
        self.used += peak;
        self.most = self.most.max(peak);
        self.overflows += blocks;
        self.overflow_bytes += bytes;
        peak
    }
}

/// Owns the stock, and decides its size.
pub(super) struct Supply {
    blocks: Stock,
    /// Room for the records of threads that have not come yet. Nothing in it is reused.
    records: Stock,
    pub(super) epoch: Epoch,
    /// The least that each arena starts a frame with.
    pub(super) reserved: usize,
    pub(super) give_back_after: Option<u32>,
    /// The most that a frame has needed beyond the reserves.
    shared: usize,
    /// The run of frames that have needed less than half the stock, and the most of that.
    low_use: (u32, usize),
    /// Whether the heap has refused a stock that is large enough.
    is_short: bool,
    /// Whether the frame would fit even if every first block went to a thread that gets no work.
    has_room_to_guess: bool,
}

// SAFETY: it owns its stocks, and a shared one only counts, atomically.
unsafe impl Send for Supply {}
// SAFETY: likewise.
unsafe impl Sync for Supply {}

impl Supply {
    pub(super) fn new() -> Self {
        Self {
            blocks: Stock::EMPTY,
            records: Stock::EMPTY,
            epoch: Epoch::first(),
            reserved: 0,
            give_back_after: None,
            shared: 0,
            low_use: (0, 0),
            is_short: false,
            has_room_to_guess: false,
        }
    }

    /// An arena with no blocks. It must not outlive the supply, nor miss a call of [`Self::lend`].
    pub(super) fn new_arena(&self) -> FrameArena {
        BlockArena::gradual_in(Lender::new(self.blocks, self.epoch), LEAST_BLOCK - HEADER)
    }

    /// Gives a thread's record an address of its own, until [`Self::destroy`].
    pub(super) fn create<T>(&self, record: T) -> Result<NonNull<T>, ArenaError> {
        backing::create(Lender::new(self.records, self.epoch), record)
    }

    /// # Safety
    ///
    /// `record` came from [`Self::create`], and is not used again.
    pub(super) unsafe fn destroy<T>(&self, record: NonNull<T>) {
        // SAFETY: passed on to the caller.
        unsafe { backing::destroy(Lender::new(self.records, self.epoch), record) }
    }

    /// Frees the stock's blocks, and fits it to the frame that has ended. A thread's record takes
    /// `record_size` bytes. Says whether every arena can have its reserve.
    ///
    /// # Safety
    ///
    /// `demand` has collected every arena, and each is passed to [`Self::lend`] before its next use.
    pub(super) unsafe fn restock(
        &mut self,
        demand: &Demand,
        record_size: usize,
        is_frame: bool,
    ) -> bool {
        let reserves = self.reserves(demand.arenas);
        let shared = self.needed_for(demand, reserves);
        self.shared = self.shared.max(shared);
        // A heap that has refused is asked again only if that would save calls.
        let may_ask = !self.is_short || !is_frame || demand.overflows > 0;
        // SAFETY: passed on to the caller.
        unsafe {
            if reserves.saturating_add(self.shared) <= self.blocks.len {
                self.is_short = false;
                if is_frame {
                    self.give_back(reserves, shared);
                }
            } else if may_ask {
                self.grow(reserves);
            }
        }
        if self.records.len == 0 && shared > 0 && !self.is_short {
            self.records = Stock::allocate(THREADS * record_size).unwrap_or(Stock::EMPTY);
        }
        self.blocks.taken().inspect(|it| it.store(0, Relaxed));
        let needed = reserves.saturating_add(self.shared);
        self.has_room_to_guess = needed.saturating_add(demand.used) <= self.blocks.len;
        reserves <= self.blocks.len
    }

    /// Starts an arena's frame. With room for its last use in one piece, its vectors grow in place.
    pub(super) fn lend(&self, arena: &FrameArena, last_use: usize) {
        arena.allocator().stock.set(self.blocks);
        arena.allocator().epoch.set(self.epoch);
        let expected = if self.has_room_to_guess { last_use } else { 0 };
        let bytes = self.reserved.max(expected);
        let taken = self.blocks.taken().map_or(0, |it| it.load(Relaxed));
        if footprint(bytes) <= self.blocks.len - taken {
            _ = arena.reserve(bytes);
        }
    }

    /// What so many arenas can hand out, and how much of that one of them can.
    pub(super) fn capacity(&self, arenas: usize) -> (usize, usize) {
        let shared = self.blocks.len.checked_sub(self.reserves(arenas));
        shared.map_or((self.blocks.len, self.blocks.len), |shared| {
            (arenas * self.reserved + shared, self.reserved + shared)
        })
    }

    fn reserves(&self, arenas: usize) -> usize {
        match self.reserved {
            0 => 0,
            bytes => footprint(bytes).saturating_mul(arenas),
        }
    }

    /// What the same work needs beyond the reserves, however it is spread over threads.
    fn needed_for(&self, demand: &Demand, reserves: usize) -> usize {
        if demand.overflows == 0 && demand.most <= self.reserved {
            return 0;
        }
        let (used, first_blocks) = (demand.used, THREADS.max(demand.arenas) * LEAST_BLOCK);
        // The ends of blocks stay unused, which weighs most while the blocks are small.
        let ends = used / 4 + used.min(first_blocks);
        let estimate = used.saturating_add(ends + first_blocks);
        match demand.overflow_bytes {
            0 => estimate,
            bytes => estimate.max(self.blocks.len.saturating_sub(reserves) + bytes),
        }
    }

    /// # Safety
    ///
    /// As for [`Self::restock`].
    unsafe fn grow(&mut self, reserves: usize) {
        self.low_use = (0, 0);
        let needed = reserves.saturating_add(self.shared);
        let sizes = [with_headroom(reserves, self.shared), needed, reserves];
        let choices = if self.shared > 0 { sizes.len() } else { 1 };
        // SAFETY: passed on to the caller.
        _ = (sizes[..choices].iter())
            .any(|&len| len > self.blocks.len && unsafe { self.replace(len) });
        self.is_short = self.blocks.len < needed;
    }

    /// # Safety
    ///
    /// As for [`Self::restock`].
    unsafe fn give_back(&mut self, reserves: usize, shared: usize) {
        let is_low = with_headroom(reserves, shared) < self.blocks.len / 2;
        let Some(wait) = self.give_back_after.filter(|_| is_low) else {
            self.low_use = (0, 0);
            return;
        };
        let (frames, most) = (self.low_use.0.saturating_add(1), self.low_use.1.max(shared));
        self.low_use = if frames < wait {
            (frames, most)
        } else {
            // SAFETY: passed on to the caller.
            if unsafe { self.replace(with_headroom(reserves, most)) } {
                self.shared = most;
            }
            (0, 0)
        };
    }

    /// The old stock goes only afterwards, so that a reserve is never lost.
    ///
    /// # Safety
    ///
    /// As for [`Self::restock`].
    unsafe fn replace(&mut self, len: usize) -> bool {
        let old = Stock::allocate(len).map(|new| std::mem::replace(&mut self.blocks, new));
        // SAFETY: passed on to the caller.
        old.map(|old| unsafe { old.free() }).is_some()
    }
}

/// Room for twice the work. The same vectors can take twice the bytes on other threads, where they
/// must move to grow.
fn with_headroom(reserves: usize, shared: usize) -> usize {
    let more = (shared.saturating_sub(THREADS * LEAST_BLOCK)).saturating_add(shared / 8);
    reserves.saturating_add(shared).saturating_add(more)
}

impl Drop for Supply {
    fn drop(&mut self) {
        // SAFETY: the arenas and the records have gone first.
        unsafe {
            self.blocks.free();
            self.records.free();
        }
    }
}
