//! Tests of what a piece of work allocates.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::hint::black_box;
use std::path::Path;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use larder_abi::tracker;
use larder_abi::tracker::Measuring;
use larder_track::measure::{Counts, Purpose};

use crate::Heap;

/// What [`measure`] found. Sizes are those that were asked for, so they are the same at every level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Measurement<R = ()> {
    /// What the work returned.
    pub value: R,
    /// How often it allocated or reallocated.
    pub allocations: u64,
    /// How many of those calls were reallocations.
    pub reallocations: u64,
    /// How often it freed or reallocated a block, whoever had allocated that.
    pub frees: u64,
    /// The sum of the sizes of its allocations.
    pub allocated_bytes: u64,
    /// How many of its blocks no thread had freed when it returned.
    pub live_blocks: u64,
    /// Their size.
    pub live_bytes: u64,
    /// The most bytes of its own blocks that were live at once.
    pub peak_bytes: u64,
}

/// Runs `work`, and counts exactly what it allocates, at any tracking level.
///
/// ```
/// #[global_allocator]
/// static HEAP: larder::Heap = larder::Heap::new();
///
/// let measured = larder::measure(|| vec![0u32; 100]);
/// assert_eq!((measured.allocations, measured.peak_bytes), (1, 400));
/// ```
///
/// Jobs that run in its [`Context`](crate::track::Context) count too, and on Linux so do the threads
/// that it spawns. Other threads do not, so tests may run at the same time. Measurements nest.
///
/// # Panics
///
/// If [`Heap`] is not the global allocator, or if the work causes a [`Fault`](crate::track::Fault)
/// for which there is no handler, or whose handler panics.
#[track_caller]
pub fn measure<R>(work: impl FnOnce() -> R) -> Measurement<R> {
    let measuring = begin(Purpose::Counts);
    let value = black_box(work());
    let counts = end(measuring);
    Measurement {
        value,
        allocations: counts.allocations,
        reallocations: counts.reallocations,
        frees: counts.frees,
        allocated_bytes: counts.allocated_bytes,
        live_blocks: counts.live_blocks,
        live_bytes: counts.live_bytes,
        peak_bytes: counts.peak_bytes,
    }
}

/// Runs `work`, and then panics if it has allocated or reallocated, with the line that did so first.
/// It takes in the same threads as [`measure`], and panics for the same other causes. Frees are allowed.
///
/// ```
/// #[global_allocator]
/// static HEAP: larder::Heap = larder::Heap::new();
///
/// let mut voices = Vec::with_capacity(8);
/// larder::assert_no_alloc(|| voices.push("footstep"));
/// ```
#[track_caller]
pub fn assert_no_alloc<R>(work: impl FnOnce() -> R) -> R {
    let measuring = begin(Purpose::NoAllocation);
    let value = black_box(work());
    end(measuring);
    value
}

#[track_caller]
pub(crate) fn begin(purpose: Purpose) -> Measuring {
    let measuring = match Measuring::begin(purpose) {
        Ok(measuring) => measuring,
        Err(reason) => panic!("Larder cannot see allocations here: {reason}"),
    };
    if !Heap::is_global() {
        drop(measuring);
        panic!(
            "Larder is not the global allocator, so it cannot see allocations. Each test file is a \
             program of its own: add `#[global_allocator] static HEAP: larder::Heap = \
             larder::Heap::new();` to this one"
        );
    }
    measuring
}

#[track_caller]
pub(crate) fn end(measuring: Measuring) -> Counts {
    match measuring.end() {
        (counts, None) => counts,
        (_, Some(failure)) => panic!("{failure}"),
    }
}

/// An answer that never changes. Threads may race to find it.
struct Remembered(AtomicU8);

impl Remembered {
    const UNKNOWN: u8 = u8::MAX;

    const fn new() -> Self {
        Self(AtomicU8::new(Self::UNKNOWN))
    }

    #[inline]
    fn get(&self, find: fn() -> bool) -> bool {
        if self.0.load(Relaxed) == Self::UNKNOWN {
            self.0.store(find().into(), Relaxed);
        }
        self.0.load(Relaxed) != 0
    }
}

impl Heap {
    /// Whether `Box`, `Vec` and the rest allocate from this heap, even through a wrapper of the
    /// program's own.
    pub fn is_global() -> bool {
        const PROBE: Layout = Layout::new::<u64>();
        static IS_GLOBAL: Remembered = Remembered::new();

        extern "C" fn allocate() -> *mut c_void {
            // SAFETY: the size is not zero.
            unsafe { alloc::alloc(PROBE).cast() }
        }

        unsafe extern "C" fn free(block: *mut c_void) {
            // SAFETY: it came from `allocate`.
            unsafe { alloc::dealloc(block.cast(), PROBE) }
        }

        // SAFETY: the two make a pair.
        IS_GLOBAL.get(|| unsafe { (tracker().reaches_heap)(allocate, free) })
    }
}

/// Whether Cargo built this program as a test or a benchmark. It then ends the name with a hash.
pub(crate) fn is_test_program() -> bool {
    static IS_TEST: Remembered = Remembered::new();

    fn has_hash(program: &Path) -> Option<bool> {
        let (_, hash) = program.file_stem()?.to_str()?.rsplit_once('-')?;
        Some(hash.len() == 16 && hash.bytes().all(|it| it.is_ascii_hexdigit()))
    }

    IS_TEST.get(|| {
        let program = || std::env::args_os().next();
        tracker().inside(|| program().and_then(|it| has_hash(it.as_ref())) == Some(true))
    })
}
