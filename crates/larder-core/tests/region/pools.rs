//! Pools on their own.

use std::alloc::Layout;
use std::iter;
use std::rc::Rc;

use larder_core::pool::{FreeError, Pool, SetupError, TypedPool};
use larder_core::{BlockState, Watch};
use larder_testkit::{Counting, Rng, Shadow};

use crate::model::Memory;
use crate::{bytes, layout};

#[test]
fn exactly_n_allocations_succeed_at_each_depth_of_the_bitmap() {
    let backing = Counting::new();
    for count in [1, 2, 63, 64, 65, 4095, 4096, 4097, 262_145] {
        let pool = Pool::with_capacity_in(bytes(3), count, &backing).unwrap();
        let mut blocks = Vec::from_iter(iter::from_fn(|| pool.try_alloc().ok()));
        assert!(blocks.len() == count && blocks.is_sorted_by(|a, b| a < b));
        pool.check().unwrap();
        blocks = blocks.into_iter().rev().step_by(61).collect();
        for &block in &blocks {
            // SAFETY: the block is given up.
            unsafe { pool.try_free(block) }.unwrap();
        }
        pool.check().unwrap();
        let mut again = Vec::from_iter(iter::from_fn(|| pool.try_alloc().ok()));
        again.sort_by(|a, b| b.cmp(a));
        assert_eq!(again, blocks);
        assert_eq!(
            (pool.stats().failures, pool.stats().peak),
            (2, 3 * count as u64)
        );
    }
}

pub fn churn(rng: &mut Rng, block: Layout, count: usize, steps: usize) {
    let align = block.align();
    let mut memory = Memory::misaligned(Pool::bytes_for(block, count), rng.below(64));
    let pool = Pool::new(memory.block(), block).unwrap();
    assert!(pool.capacity() >= count);
    let (shadow, mut live) = (Shadow::new(), Vec::new());
    for step in 0..steps {
        if live.is_empty() || rng.below(4) < [3, 1][step / 300 % 2] {
            match pool.try_alloc() {
                Ok(start) => {
                    // SAFETY: the block is new.
                    live.push(unsafe { shadow.admit(start, pool.block_size(), align) }.unwrap())
                }
                Err(_) => assert_eq!(live.len(), pool.capacity()),
            }
        } else {
            let block = live.swap_remove(rng.below(live.len()));
            let start = block.start();
            shadow.retire(block).unwrap();
            // SAFETY: the block is given up.
            let twice = [(); 2].map(|()| unsafe { pool.try_free(start) });
            assert_eq!(twice, [Ok(()), Err(FreeError::AlreadyFree)]);
        }
        pool.check().unwrap();
        let walked = pool.used_blocks().map(|block| block.addr().get() as u64);
        assert!(walked.eq(shadow.live().iter().map(|range| range.start)));
    }
    let shown = pool.blocks().filter(|run| run.1 == BlockState::Used);
    assert_eq!((shown.count(), pool.live()), (live.len(), live.len()));
}

#[test]
fn random_operations_on_odd_sizes() {
    let mut rng = Rng::for_test(9);
    for (size, align) in [(0, 1), (1, 1), (7, 1), (24, 8), (100, 64), (1001, 2)] {
        churn(&mut rng, layout(size, align), 70, 3000);
    }
}

#[test]
fn every_address_in_and_around_a_pool_is_told_apart() {
    for size in 1..=50 {
        let pool = Pool::with_capacity(bytes(size), 4).unwrap();
        let blocks = [(); 3].map(|()| pool.try_alloc().unwrap());
        // SAFETY: the block is given up.
        unsafe { pool.try_free(blocks[1]) }.unwrap();
        for offset in -100..300isize {
            let address = blocks[0]
                .map_addr(|start| start.get().wrapping_add_signed(offset).try_into().unwrap());
            let expected = match offset.div_euclid(size as isize) {
                0 | 2 if offset % size as isize == 0 => None,
                0 | 2 => Some(FreeError::Interior),
                1 | 3 => Some(FreeError::AlreadyFree),
                _ => Some(FreeError::Foreign),
            };
            assert_eq!(pool.is_allocated(address.as_ptr()), expected.is_none());
            assert_eq!(
                pool.contains(address.as_ptr()),
                expected != Some(FreeError::Foreign)
            );
            if expected.is_some() {
                // SAFETY: it is not a live block.
                assert_eq!(unsafe { pool.try_free(address) }.err(), expected);
            }
        }
        assert_eq!(pool.live(), 2);
    }
}

#[test]
fn the_block_is_tiny_odd_sized_or_misaligned() {
    for block in [bytes(1), layout(20, 16)] {
        for (len, offset) in (0..200).flat_map(|len| (0..16).map(move |offset| (len, offset))) {
            match Pool::new(Memory::misaligned(len, offset).block(), block) {
                Ok(pool) => {
                    while let Ok(start) = pool.try_alloc() {
                        // SAFETY: the block is new.
                        unsafe { start.write_bytes(0xff, pool.block_size()) };
                    }
                    pool.check().unwrap();
                }
                Err(_) => assert!(len < Pool::bytes_for(block, 1)),
            };
        }
    }
}

#[test]
fn a_pool_of_no_blocks_or_too_many_is_refused() {
    let make = |count| Pool::with_capacity(bytes(16), count).unwrap_err();
    assert_eq!(make(0), SetupError::EmptyPool);
    let text = format!("the backing allocator refused {} bytes", usize::MAX);
    assert_eq!(make(usize::MAX / 8).to_string(), text);
}

#[test]
fn a_typed_pool_drops_its_values_and_hands_back_one_too_many() {
    let value = Rc::new(());
    let pool = TypedPool::with_capacity(3).unwrap();
    let held = [(); 3].map(|()| pool.try_alloc(value.clone()).unwrap());
    let full = pool.try_alloc(value.clone()).unwrap_err();
    let size = size_of_val(&value);
    let text = format!("cannot allocate {size} bytes: all 3 blocks of the pool are in use");
    assert_eq!(full.to_string(), text);
    assert!(Rc::ptr_eq(&full.into_value(), &value));
    assert_eq!(
        (pool.stats().used, pool.stats().failures),
        (3 * size as u64, 1)
    );
    assert_eq!(larder_core::Watch::blocks(&pool).count(), 3);
    drop(held);
    assert_eq!((Rc::strong_count(&value), pool.untyped().live()), (1, 0));
}

#[test]
fn zero_sized_values_are_aligned_and_take_no_block() {
    #[repr(align(256))]
    struct Empty;

    let mut memory = Memory::new(1024);
    let pool = TypedPool::new(memory.block()).unwrap();
    let held = [(); 10].map(|()| pool.try_alloc(Empty).unwrap());
    assert!(held.iter().all(|value| (&raw const **value).is_aligned()));
    assert_eq!(pool.untyped().live(), 0);
    drop(held);
    pool.check().unwrap();
}
