//! The other allocators, whose memory and records come from the global region.

use alloc::vec::Vec;
use core::alloc::Layout;
use core::mem::MaybeUninit;

use larder_core::Arena;
use larder_core::arena::{ArenaErrorKind, BlockArena, LinearArena};
use larder_core::collections::Global;
use larder_core::pool::TypedPool;
use larder_core::ptr::{Counted, ReleaseQueue, Shared, Unique, unsize};
use larder_core::range::{HostMemory, OffsetAllocator, RangeAllocator};
use larder_core::zone::{AssetCache, Request, Zone, ZoneError};

pub fn arenas() {
    let mut memory = [MaybeUninit::uninit(); 256];
    let mut linear = LinearArena::new(&mut memory);
    let (front, back) = linear.ends();
    let title = back.alloc_fmt(format_args!("E{}M{}", 1, 9));
    assert_eq!(*front.alloc(u64::MAX), u64::MAX);
    for size in [256, isize::MAX as usize] {
        let refusal = front.try_alloc_layout(Layout::array::<u8>(size).unwrap());
        assert_eq!(refusal.unwrap_err().kind(), ArenaErrorKind::Full);
    }
    assert_eq!(title, "E1M9");
    linear.check().unwrap();

    let mut level = BlockArena::new().with_block_size(1024);
    for _ in 0..3 {
        let rows = Vec::from_iter((0..100u32).map(|row| level.alloc_iter(0..row)));
        assert!(
            rows.iter()
                .all(|row| row.iter().zip(0..).all(|(&a, b)| a == b))
        );
        let refusal = level.try_alloc_slice_with(1 << 20, |_| 0u8);
        assert_eq!(refusal.unwrap_err().kind(), ArenaErrorKind::OutOfMemory);
        level.check().unwrap();
        level.reset();
    }
}

pub fn pools() {
    // Its bitmap has three levels of 32-bit words.
    let pool = TypedPool::with_capacity(1100).unwrap();
    let mut values = Vec::from_iter((0..1100u64).map(|id| pool.try_alloc(id).unwrap()));
    assert_eq!(pool.try_alloc(7).unwrap_err().into_value(), 7);
    values.retain(|id| **id % 3 == 0);
    let others = Vec::from_iter((values.len()..1100).map(|_| pool.try_alloc(1).unwrap()));
    assert!(values.iter().map(|id| **id).eq((0..1100).step_by(3)));
    assert!(others.iter().all(|other| **other == 1));
    pool.check().unwrap();
}

pub fn pointers() {
    let scale = 3;
    let job = unsize!(
        Unique::new_in(move |x| x * scale, Global),
        dyn Fn(u64) -> u64
    );
    assert_eq!(job(1 << 32), 3 << 32);

    let name = Shared::from_str_in("terrain", Global);
    let weak = Shared::downgrade(&name);
    assert_eq!(weak.upgrade().as_deref(), Some("terrain"));

    let queue = ReleaseQueue::new_in(Global);
    drop(Counted::deferred_in(name, &queue, Global));
    assert_eq!(weak.strong_count(), 1);
    assert_eq!((queue.drain(), weak.strong_count()), (1, 0));
}

pub fn ranges() {
    // Offsets have 64 bits, though addresses have 32.
    let mut span = OffsetAllocator::new(16 << 30).unwrap();
    let first = span.try_alloc(5 << 30, 1).unwrap();
    let second = span.try_alloc(6 << 30, 1 << 33).unwrap();
    assert_eq!((first.offset(), second.offset()), (0, 8 << 30));
    assert!(span.try_alloc(4 << 30, 1).is_err());
    span.free(first).unwrap();
    assert_eq!(span.stats().largest_free, 8 << 30);
    span.check().unwrap();

    let mut chunks = RangeAllocator::new(HostMemory::new(4096)).unwrap();
    let handles = Vec::from_iter((0..16).map(|_| chunks.try_alloc(1024, 16).unwrap().0));
    for &handle in handles.iter().step_by(2) {
        chunks.free_after(handle, 1 << 40).unwrap();
    }
    assert_eq!((chunks.retire(1 << 39), chunks.retire(1 << 40)), (0, 8));
    assert_eq!(chunks.plan_moves(u64::MAX).unwrap().len(), 4);
    chunks.commit_moves();
    chunks.trim();
    assert_eq!(chunks.chunks().count(), 2);
    chunks.check().unwrap();
}

pub fn zone() {
    let cache = AssetCache::<u8>::new(Zone::with_capacity(16 << 10).unwrap());
    let mut rng = fastrand::Rng::with_seed(3);
    for _frame in 0..200 {
        for _ in 0..10 {
            let id = rng.u8(..60);
            let size = 100 + usize::from(id) * 20;
            let asset = cache.get_or_load(&id, |loader| {
                loader.allocate(Request::bytes(size))?.fill(id);
                Ok::<(), ZoneError>(())
            });
            let asset = asset.unwrap();
            assert!(asset.len() == size && asset.iter().all(|&byte| byte == id));
        }
        cache.zone().compact_step(2048);
        cache.zone().end_frame();
        cache.zone().check().unwrap();
    }
    let usage = cache.zone().usage();
    assert!(usage.purges > 0 && usage.moves > 0 && cache.stats().hits > 0);
}
