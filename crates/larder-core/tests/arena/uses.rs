//! What every allocator must be able to do. The `larder` crate's tests share this file.

use std::alloc::Layout;
use std::rc::Rc;

use larder_core::Allocator;
use larder_core::collections::{AnyAllocator, Box, HashMap, HashSet, Vec};

pub fn every_collection<A: Allocator + allocator_api2_04::alloc::Allocator + Copy>(allocator: A) {
    filled(allocator);
    filled::<AnyAllocator>(&allocator);
    empty(allocator);
    realigned(allocator);

    let mut list = allocator_api2_04::vec::Vec::new_in(allocator);
    (0..300).for_each(|number| list.push(number));
    list.truncate(100);
    assert!(list.into_boxed_slice().iter().copied().eq(0..100));
}

fn filled<A: Allocator + Copy>(allocator: A) {
    let token = Rc::new(());
    let boxed = Box::new_in(Rc::clone(&token), allocator);
    let mut list = Vec::new_in(allocator);
    let (mut map, mut set) = (HashMap::new_in(allocator), HashSet::new_in(allocator));
    for number in 0..300 {
        list.push((number, Rc::clone(&token)));
        map.insert(number, number * 2);
        set.insert(number % 7);
    }
    list.truncate(100);
    list.shrink_to_fit();
    map.retain(|key, _| key % 3 == 0);
    map.shrink_to_fit();
    assert!(list.iter().map(|pair| pair.0).eq(0..100));
    assert_eq!((map.len(), map[&297], set.len()), (100, 594, 7));
    assert_eq!(Rc::strong_count(&token), 102);
    drop((boxed, list));
    assert_eq!(Rc::strong_count(&token), 1);
}

/// An empty box frees an address that no allocator gave it.
fn empty<A: Allocator + Copy>(allocator: A) {
    assert!(
        Vec::<u64, A>::new_in(allocator)
            .into_boxed_slice()
            .is_empty()
    );
    assert!(Box::new_in([0u64; 0], allocator).is_empty());
    let mut list = Vec::with_capacity_in(10, allocator);
    list.shrink_to_fit();
    list.push(1u64);
    assert_eq!(list, [1]);
}

fn realigned(allocator: impl Allocator) {
    let [none, small, large] = [(0, 8), (5, 1), (900, 256)]
        .map(|(size, align)| Layout::from_size_align(size, align).unwrap());
    // SAFETY: each call has the block that the one before returned.
    unsafe {
        let block = allocator.allocate_zeroed(none).unwrap().cast();
        let block = allocator.grow(block, none, small).unwrap().cast::<u8>();
        block.write_bytes(9, 5);
        let grown = allocator.grow_zeroed(block, small, large).unwrap();
        assert_eq!(grown.addr().get() % 256, 0);
        assert_eq!(grown.as_ref().split_at(5), (&[9; 5][..], &[0; 895][..]));
        let block = allocator.shrink(grown.cast(), large, none).unwrap();
        allocator.deallocate(block.cast(), none);
    }
}
