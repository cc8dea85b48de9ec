//! A plugin that shares its host's heap. Each export uses a part of Larder, and aborts if it is wrong.

use std::alloc::Layout;
use std::ffi::{CStr, c_char};
use std::hint::black_box;
use std::io::ErrorKind;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use larder::track::{
    self, BlockState, Category, FaultKind, Level, Pool, PoolStats, Rank, Recording,
};
use larder::{Arena, Heap, HeapErrorKind, Scratch};

larder::plugin!();

const HEAP: Heap = Heap::new();

/// Resizes a vector of the host's, or makes one from null, and fills the new part with sevens.
///
/// # Safety
///
/// `bytes` is null or a vector's buffer, with `len` as its length and capacity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn guest_resize(bytes: *mut u8, len: usize, new_len: usize) -> *mut u8 {
    larder::scope!("Guest");
    let mut vector = match bytes.is_null() {
        true => Vec::new(),
        // SAFETY: passed on to the caller.
        false => unsafe { Vec::from_raw_parts(bytes, len, len) },
    };
    vector.reserve_exact(new_len.saturating_sub(len));
    vector.resize(new_len, 7);
    Box::into_raw(vector.into_boxed_slice()).cast()
}

/// Uses the heap's methods, and leaves a limit of 1 GiB.
#[unsafe(no_mangle)]
pub extern "C" fn guest_uses_heap() {
    HEAP.warm_thread().unwrap();
    assert!(HEAP.is_thread_warm());
    let layout = Layout::from_size_align(100_000, 4096).unwrap();
    let block = HEAP.try_alloc_zeroed(layout).unwrap();
    assert!(HEAP.contains(block.as_ptr()) && !HEAP.contains((&raw const layout).cast()));
    assert_eq!(block.addr().get() % 4096, 0);
    // SAFETY: the block is live until it is freed.
    unsafe {
        assert!(HEAP.usable_size(block) >= 100_000);
        assert_eq!(block.add(99_999).read(), 0);
        HEAP.free(block);
    }
    HEAP.reserve(8 << 20).unwrap();
    assert_eq!(HEAP.stats().reserved, 8 << 20);
    HEAP.reserve(0).unwrap();
    assert!(HEAP.trim() > 0);
    HEAP.check().unwrap();

    HEAP.set_limit(Some(1 << 30));
    let error = (HEAP.try_alloc(Layout::array::<u8>((1 << 30) + 1).unwrap())).unwrap_err();
    assert_eq!(error.kind(), HeapErrorKind::LimitReached);
    assert_eq!(error.size(), (1 << 30) + 1);
    assert!(error.available().is_some_and(|left| left < 1 << 30));
}

/// Uses the tracker, and leaves it at `full`, one frame on.
#[unsafe(no_mangle)]
pub extern "C" fn guest_uses_tracker() {
    track::set_level(Level::Full).unwrap();
    assert_eq!(track::level(), Level::Full);
    assert!(track::set_stack_depth(1).is_err());
    assert_eq!(Category::current().name(), "Host");

    let category = Category::named("Guest's own");
    assert!(track::categories().contains(&category));
    let kept = category.run(|| black_box(vec![0u8; 1 << 20]));
    assert_eq!(category.stats().live_blocks, 1);
    assert_eq!(category.stats().requested_bytes, kept.len() as u64);
    let top = &track::top_sites(Rank::LiveBytes, 1)[0];
    assert_eq!((top.category, top.live_bytes), (category, 1 << 20));
    let is_here = |call: &track::Call| {
        call.function()
            .is_some_and(|it| it.contains("guest_uses_tracker"))
            && call.module().is_some_and(|it| it.contains("test_guest"))
    };
    assert!(top.stack.calls().iter().any(is_here), "{}", top.stack);

    let (pool, mut stats) = (Pool::new("Guest's pool"), PoolStats::default());
    stats.used = 5;
    pool.publish(&stats);
    let map = [(0..5, BlockState::Pinned), (5..9, BlockState::Free)];
    pool.publish_map(map.clone());
    let shown = track::pools().pop().unwrap();
    assert_eq!(
        (shown.name(), shown.stats(), shown.map()),
        ("Guest's pool", stats, &map[..])
    );

    track::frame();
    assert!(track::last_frame().unwrap().allocated_bytes >= 1 << 20);
    assert_eq!(track::totals().frames, 1);
}

/// Records a capture with a mark in it.
///
/// # Safety
///
/// `path` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn guest_records(path: *const c_char) {
    // SAFETY: passed on to the caller.
    let path = unsafe { CStr::from_ptr(path) }.to_str().unwrap();
    let missing = track::save(format!("{path}/no/folder")).unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::NotFound);
    let before = track::totals().usage.allocations;
    let snapshot = track::snapshot().unwrap();
    track::uncounted(|| drop(std::hint::black_box(vec![1u8; 100])));
    assert_eq!(track::totals().usage.allocations, before);
    assert_eq!(snapshot.totals().counts.allocations, before);
    assert!((snapshot.categories().iter()).any(|it| it.name == "Only the host knows"));
    let recording = Recording::start(path).unwrap();
    assert_eq!(
        Recording::start(path).unwrap_err().kind(),
        ErrorKind::ResourceBusy
    );
    track::mark("made by the guest");
    recording.finish().unwrap();
}

static HEARD: AtomicUsize = AtomicUsize::new(0);

/// Sets all three handlers, and a budget of 1,000 bytes on "Tight".
#[unsafe(no_mangle)]
pub extern "C" fn guest_listens() {
    Category::named("Tight").set_budget(Some(1000));
    assert_eq!(Category::named("Tight").budget(), Some(1000));
    HEAP.set_low_memory_handler(Some(|error| {
        HEARD.fetch_add(
            usize::from(error.kind() == HeapErrorKind::LimitReached),
            Relaxed,
        );
        false
    }));
    track::set_budget_handler(Some(|over| {
        HEARD.fetch_add(10 * usize::from(over.category.name() == "Tight"), Relaxed);
    }));
    track::set_fault_handler(Some(|fault| {
        let is_whole = fault.kind() == FaultKind::ForbiddenAllocation && !fault.stack().is_empty();
        HEARD.fetch_add(100 * usize::from(is_whole), Relaxed);
        panic!("the guest's handler");
    }));
}

/// One for each time that memory was low, ten for each budget, and a hundred for each fault.
#[unsafe(no_mangle)]
pub extern "C" fn guest_heard() -> usize {
    HEARD.load(Relaxed)
}

/// Allocates where that is forbidden.
#[unsafe(no_mangle)]
pub extern "C" fn guest_offends() {
    let offend = || drop((track::forbid_allocation(), black_box(Box::new(1))));
    assert!(std::panic::catch_unwind(offend).is_err());
}

/// Measures one block of 100 bytes, and allocates another in no context.
#[unsafe(no_mangle)]
pub extern "C" fn guest_measures() {
    let measured = larder::measure(|| {
        let context = larder::assert_no_alloc(track::Context::current);
        let work = || (black_box(vec![1u8; 7]), context.run(|| vec![1u8; 100]));
        track::Context::NONE.run(work)
    });
    assert_eq!((measured.allocations, measured.peak_bytes), (1, 100));
}

/// Uses two nested scopes of this thread's scratch memory.
#[unsafe(no_mangle)]
pub extern "C" fn guest_uses_scratch() {
    let (outer, inner) = (Scratch::open(), Scratch::open());
    let ones = outer.alloc_slice_with(50_000, |_| 1u8);
    inner.alloc_slice_with(100, |_| 2u8);
    assert!(ones.iter().all(|&byte| byte == 1));
}
