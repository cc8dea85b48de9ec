//! Collections, smart pointers and threads in a shared region or a pool.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::NonNull;
use std::sync::{Mutex, mpsc};
use std::thread;

use larder_core::collections::{Box, HashMap, Vec};
use larder_core::lock::SpinLock;
use larder_core::pool::Pool;
use larder_core::ptr::{Shared, Unique};
use larder_core::region::{Region, SharedRegion, StaticBlock};
use larder_core::{Allocator, BlockState, Watch};
use larder_testkit::{Rng, Shadow};

use crate::model::Memory;
use crate::{EVERY_KIND, EXPLICIT, MIB, bytes, layout};

/// Needs blocks of up to 4 KiB.
fn use_every_collection(allocator: impl Allocator + Copy) {
    let (mut list, mut map) = (Vec::new_in(allocator), HashMap::new_in(allocator));
    for number in 0..100u32 {
        list.push(number);
        map.insert(number, number * 2);
    }
    let name = Shared::from_str_in("terrain", allocator);
    let weak = Shared::downgrade(&name);
    let squares = Unique::from_fn_in(9, |index| index * index, allocator);
    assert!(list.iter().all(|number| map[number] == number * 2));
    assert_eq!((&*weak.upgrade().unwrap(), squares[8]), ("terrain", 64));

    list.clear();
    list.shrink_to_fit();
    list.push(7);
    assert_eq!(list.into_boxed_slice()[..], [7]);
    drop(Box::new_in((), allocator));
    drop(Vec::<u64, _>::new_in(allocator).into_boxed_slice());
    drop(Vec::<u64, _>::with_capacity_in(5, allocator).into_boxed_slice());
    drop(Unique::from_str_in("", allocator));
}

#[test]
fn collections_work_in_a_region_and_leave_nothing() {
    for pools in EVERY_KIND {
        let mut memory = Memory::new(MIB);
        let region: SharedRegion<'_> = SharedRegion::new(memory.region(pools));
        use_every_collection(&region);
        assert!(Vec::<u8, _>::new_in(&region).try_reserve(MIB).is_err());
        region.inspect(Region::check).unwrap();
        assert!(region.stats().peak > 1000);
        region.shutdown().unwrap();
    }
}

#[test]
fn collections_work_in_a_pool_and_leave_nothing() {
    let pool = Pool::with_capacity(layout(4096, 16), 8).unwrap();
    use_every_collection(&pool);
    assert!(pool.allocate(bytes(4097)).is_err() && pool.allocate(layout(1, 32)).is_err());
    assert_eq!((pool.live(), pool.stats().failures), (0, 2));
    pool.check().unwrap();
}

#[test]
fn a_block_shrinks_then_grows_zeroed() {
    let mut memory = Memory::new(MIB);
    let region: SharedRegion<'_> = SharedRegion::new(memory.region(None));
    for large in [16, 5000].map(bytes) {
        let block = region.allocate(large).unwrap().cast::<u8>();
        // SAFETY: each call is given the live block and its layout.
        let grown = unsafe {
            block.write_bytes(9, large.size());
            let block = region.shrink(block, large, bytes(10)).unwrap().cast();
            region
                .grow_zeroed(block, bytes(10), large)
                .unwrap()
                .as_ref()
        };
        assert!(grown[..10] == [9; 10] && grown[10..].iter().all(|&byte| byte == 0));
    }
}

#[test]
fn a_shared_regions_map_covers_it_and_shows_what_is_used() {
    let mut memory = Memory::new(MIB + 1);
    let region: SharedRegion<'_> = SharedRegion::new(memory.region(None));
    let _half = Vec::<u8, _>::with_capacity_in(MIB / 2, &region);
    let (mut end, mut used) = (0, 0);
    for (range, state) in region.blocks() {
        // The lock is not held meanwhile.
        drop(Box::new_in(1, &region));
        assert!(range.start >= end);
        used += u64::from(state == BlockState::Used) * (range.end - range.start);
        end = range.end;
    }
    assert!((MIB - 4096..=MIB + 1).contains(&(end as usize)));
    assert_eq!(used, region.stats().used);
}

#[test]
fn threads_share_a_static_region_and_free_each_others_blocks() {
    static MEMORY: StaticBlock<MIB> = StaticBlock::new();
    static REGION: SharedRegion<'_, SpinLock> = SharedRegion::over_with_pools(&MEMORY, EXPLICIT);

    let (shadow, (sender, receiver)) = (Shadow::new(), mpsc::channel());
    let receiver = Mutex::new(receiver);
    let work = |mut rng: Rng| {
        for _ in 0..3000 {
            let new = layout(rng.log_uniform(1..=4000), 1 << rng.below(7));
            // SAFETY: each block is retired before it is resized or freed, with its layout.
            unsafe {
                let start = NonNull::new(REGION.alloc(new)).unwrap();
                let block = shadow.admit(start, new.size(), new.align()).unwrap();
                sender.send((block, new)).unwrap();

                let (block, old): (_, Layout) = receiver.lock().unwrap().recv().unwrap();
                let (start, size) = (block.start(), new.size());
                let retired = shadow.retire(block).unwrap();
                let start = NonNull::new(REGION.realloc(start.as_ptr(), old, size)).unwrap();
                let block = shadow.admit_resized(retired, start, size, old.align());
                shadow.retire(block.unwrap()).unwrap();
                REGION.dealloc(start.as_ptr(), layout(size, old.align()));
            }
        }
    };
    let mut rng = Rng::for_test(10);
    thread::scope(|threads| {
        for rng in [(); 6].map(|()| rng.split()) {
            threads.spawn(move || work(rng));
        }
    });
    REGION.inspect(Region::check).unwrap();
    assert_eq!(REGION.stats().used, 0);
}
