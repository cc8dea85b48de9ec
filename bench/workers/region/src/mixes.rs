//! Mixed sizes in one block: the time to replace them, and how full the block gets.

use crate::heaps::{Heap, Memory};
use bench_kit::clock::{quantile, time};
use bench_kit::memory::table;
use bench_kit::requests::{Rng, Sizes};
use bench_kit::worker::Figures;
use std::alloc::Layout;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

const CAPACITY: usize = 64 << 20;

pub const SMALL: Sizes = Sizes(&[
    (90.0, 8, 128),
    (9.0, 128, 1 << 10),
    (1.0, 1 << 10, 16 << 10),
]);
pub const WIDE: Sizes = Sizes(&[(1.0, 16, 256 << 10)]);

/// A layout in half the bytes, so that the case's own tables take less of the cache.
#[derive(Clone, Copy)]
pub struct Request {
    size: u32,
    align: u32,
}

impl Request {
    #[inline(always)]
    pub fn new(size: u32, align: u32) -> Self {
        assert!(size > 0 && align > 0);
        Self { size, align }
    }

    fn draw(sizes: Sizes, rng: &mut Rng) -> Self {
        let size = sizes.draw(rng);
        Self::new(size, if rng.u32(..10) == 0 { 16 } else { 8 })
    }

    #[inline(always)]
    fn layout(self) -> Layout {
        // SAFETY: the alignment is a power of two, and any `u32` is far below `isize::MAX`.
        unsafe { Layout::from_size_align_unchecked(self.size as usize, self.align as usize) }
    }
}

#[derive(Clone, Copy)]
pub struct Block {
    start: NonNull<u8>,
    request: Request,
}

impl Block {
    #[inline(always)]
    pub fn new(heap: &mut impl Heap, request: Request) -> Option<Self> {
        // SAFETY: no request has a size of zero.
        let start = unsafe { heap.take(request.layout()) }?;
        Some(Self { start, request })
    }

    #[inline(always)]
    pub fn touched(block: Option<Self>) -> Self {
        let block = block.expect("the live set fits the block");
        // SAFETY: the block is live, and has at least one byte.
        unsafe { block.start.write_volatile(1) };
        block
    }

    /// # Safety
    ///
    /// The block is this heap's, and is not used again.
    #[inline(always)]
    pub unsafe fn free(self, heap: &mut impl Heap) {
        // SAFETY: passed on to the caller.
        unsafe { heap.give_back(self.start, self.request.layout()) }
    }

    /// # Safety
    ///
    /// As for [`Self::free`].
    #[inline(always)]
    pub unsafe fn resize(self, heap: &mut impl Heap, size: u32) -> Option<Self> {
        let request = Request::new(size, self.request.align);
        // SAFETY: passed on to the caller.
        let start = unsafe { heap.resize(self.start, self.request.layout(), request.layout()) }?;
        Some(Self { start, request })
    }
}

/// Every page is written, so that no subject waits for the kernel.
pub fn resident_block() -> Memory {
    let block = table(CAPACITY, |_| MaybeUninit::uninit());
    // SAFETY: the range is the new mapping's, and the advice changes none of its bytes.
    unsafe {
        libc::madvise(
            block.as_mut_ptr().cast(),
            CAPACITY,
            libc::MADV_POPULATE_WRITE,
        )
    };
    // The advice only saves time, and older kernels refuse it.
    (block.iter_mut().step_by(4096)).for_each(|byte| _ = byte.write(1));
    block.into()
}

/// # Safety
///
/// The blocks are live, and this heap's.
#[inline(never)]
unsafe fn replace_all(heap: &mut impl Heap, blocks: &mut [Block], steps: &[(u32, Request)]) {
    for &(slot, request) in steps {
        let block = &mut blocks[slot as usize];
        // SAFETY: passed on to the caller; the slot is overwritten next.
        unsafe { block.free(heap) };
        *block = Block::touched(Block::new(heap, request));
    }
}

/// One random free and one allocation. The latencies come from a later stretch, since reading the
/// clock costs time.
pub fn churn<H: Heap>(sizes: Sizes, live: u32, scale: usize) -> Figures {
    let rng = &mut Rng::with_seed(1);
    let [warm_up, timed, clocked] = [400_000, 400_000, 200_000]
        .map(|count| &*table(count, |_| (rng.u32(..live), Request::draw(sizes, rng))));
    let [frees, allocations] = [(); 2].map(|()| table(clocked.len(), |_| 0.0));
    // SAFETY: the memory is new, and is never unmapped.
    let heap = &mut unsafe { H::over(resident_block()) };
    let blocks = table(live as usize, |_| {
        Block::touched(Block::new(heap, Request::draw(sizes, rng)))
    });

    // SAFETY: each slot holds a live block of this heap.
    let mut replace = |steps| unsafe { replace_all(heap, blocks, steps) };
    replace(warm_up);
    let ns = time(|| (0..scale).for_each(|_| replace(timed))) / (scale * timed.len()) as f64;
    for (step, &(slot, request)) in clocked.iter().enumerate() {
        // SAFETY: it is a reference. Being volatile, the read stays outside the timed part.
        let old = unsafe { std::ptr::read_volatile(&blocks[slot as usize]) };
        let mut new = None;
        // SAFETY: the block is live, and its slot is overwritten below.
        frees[step] = time(|| unsafe { old.free(heap) });
        allocations[step] = time(|| new = Block::new(heap, request));
        blocks[slot as usize] = Block::touched(new);
    }
    vec![
        ("ns", ns),
        ("allocate_p999_ns", quantile(allocations, 0.999)),
        ("free_p999_ns", quantile(frees, 0.999)),
    ]
}

/// The live requested bytes at the first refusal, in percent of the block; the median over seeds.
/// Each step allocates `batch` blocks with the probability `growth`, and otherwise frees as many at
/// random.
pub fn fill<H: Heap>(sizes: Sizes, growth: f64, batch: usize, seeds: u64) -> Figures {
    let memory = resident_block();
    let fill_with = |seed| {
        let (rng, mut blocks) = (&mut Rng::with_seed(seed), Vec::<Block>::new());
        // SAFETY: the memory is never unmapped, and the last seed's heap is gone.
        let heap = &mut unsafe { H::over(memory) };
        let mut steps = (0..batch).cycle();
        let mut frees = false;
        loop {
            if steps.next() == Some(0) {
                frees = rng.f64() >= growth;
            }
            if frees && !blocks.is_empty() {
                // SAFETY: the block is live, and leaves the list.
                unsafe { blocks.swap_remove(rng.usize(..blocks.len())).free(heap) };
            } else if let Some(block) = Block::new(heap, Request::draw(sizes, rng)) {
                blocks.push(Block::touched(Some(block)));
            } else {
                let live: u32 = blocks.iter().map(|block| block.request.size).sum();
                return 100.0 * f64::from(live) / CAPACITY as f64;
            }
        }
    };
    let mut fills: Vec<f64> = (1..=seeds).map(fill_with).collect();
    vec![("fill", quantile(&mut fills, 0.5))]
}
