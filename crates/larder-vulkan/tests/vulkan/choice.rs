//! Which memory type and which kind of memory object a request gets.

use ash::vk::{self, Handle};
use larder_core::{BlockState, Watch};
use larder_vulkan::Usage::{Device, Readback, Upload};
use larder_vulkan::{Config, Error};

use crate::mock::{Card, Mock, Resource, buffer, image};
use crate::{KIB, MIB, assert_refused};

/// The types that a use gets as each choice in turn is forbidden.
fn order(card: Card) -> [Vec<u32>; 3] {
    let mock = Mock::new(card);
    [Device, Upload, Readback].map(|usage| {
        let mut allowed = u32::MAX;
        let next = || {
            mock.type_for(usage, allowed)
                .inspect(|chosen| allowed ^= 1 << chosen)
                .ok()
        };
        std::iter::from_fn(next).collect()
    })
}

#[test]
fn a_discrete_card_keeps_its_small_window_for_last() {
    let expected = [vec![1, 4, 0, 2, 3], vec![2, 3, 4], vec![3, 2, 4]];
    assert_eq!(order(Card::discrete()), expected);
}

#[test]
fn an_integrated_card_never_gives_lazy_or_protected_memory() {
    assert_eq!(
        order(Card::integrated()),
        [vec![2, 3, 4], vec![3, 4], vec![4, 3]]
    );
}

#[test]
fn a_type_that_the_driver_refuses_gives_way_to_the_next() {
    let mock = Mock::new(Card::discrete());
    mock.driver().exhausted_types = 1 << 1;
    assert_eq!(mock.type_for(Device, u32::MAX), Ok(4));
    mock.driver().exhausted_types = 0;
    assert_eq!(mock.type_for(Device, u32::MAX), Ok(1));
}

#[test]
fn a_small_program_holds_little() {
    let mock = Mock::new(Card::discrete());
    assert_eq!(mock.objects(), 0);
    for _ in 0..100 {
        mock.add(buffer(10 * KIB, 256), Device).unwrap();
    }
    assert_eq!((mock.objects(), mock.stats().capacity), (1, 4 * MIB));
}

#[test]
fn a_small_heap_gets_small_chunks() {
    let mock = Mock::with(
        Card::integrated(),
        Config::new().with_heap_limit(0, 8 * MIB),
    )
    .unwrap();
    mock.alloc(300 * KIB, Device).unwrap();
    assert_eq!(mock.stats().capacity, MIB);
}

#[test]
fn a_very_large_request_gets_a_memory_object_of_its_size() {
    let mock = Mock::new(Card::discrete());
    let (large, at) = mock.add(image(100 * MIB + 4, 4), Device).unwrap();
    assert_eq!((at.offset(), mock.driver().held(0)), (0, 100 * MIB + 4));
    mock.free(large).unwrap();
    assert_eq!(mock.objects(), 0);
}

#[test]
fn a_preference_for_dedication_is_met_while_memory_objects_are_plenty() {
    let mock = Mock::new(Card {
        max_objects: 8,
        ..Card::discrete()
    });
    let is_dedicated = |_| {
        let target = Resource {
            prefers_dedicated: true,
            ..image(KIB, 256)
        };
        let memory = mock.add(target, Device).unwrap().1.memory();
        mock.driver().memory(memory.as_raw()).owner.is_some()
    };
    let answers = Vec::from_iter((0..20).map(is_dedicated));
    assert_eq!(answers, [&[true; 6][..], &[false; 14]].concat());
    assert_eq!(mock.objects(), 7);
}

#[test]
fn an_image_of_unknown_tiling_gets_no_neighbours() {
    let mock = Mock::new(Card::discrete());
    let handle = mock.create(image(KIB, 256));
    let tiling = vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT;
    // SAFETY: the mock only records misuse.
    let (_, at) = unsafe { mock.bind_image(Handle::from_raw(handle), tiling, Device) }.unwrap();
    assert_eq!(
        mock.driver().memory(at.memory().as_raw()).owner,
        Some(handle)
    );
}

#[test]
fn only_host_visible_memory_is_mapped() {
    let mock = Mock::new(Card::discrete());
    let (hidden, at) = mock.alloc(100, Device).unwrap();
    assert_eq!(at.mapped(), None);
    assert_refused!(mock.write(hidden, 0, &[1]), Error::NotMapped);
    assert_refused!(mock.invalidate(hidden, 0, 1), Error::NotMapped);
}

#[test]
fn the_map_lays_every_memory_object_end_to_end() {
    let mock = Mock::new(Card::discrete());
    let (pinned, _) = mock.alloc(KIB, Upload).unwrap();
    mock.set_movable(pinned, false).unwrap();
    mock.alloc(2 * KIB, Device).unwrap();
    mock.alloc(50 * MIB, Device).unwrap();

    let blocks = Vec::from_iter(mock.blocks());
    assert!(
        blocks
            .windows(2)
            .all(|pair| pair[0].0.end == pair[1].0.start)
    );
    let bytes = |state| -> u64 {
        let runs = blocks.iter().filter(|block| block.1 == state);
        runs.map(|(run, _)| run.end - run.start).sum()
    };
    assert_eq!(bytes(BlockState::Pinned), KIB);
    assert_eq!(bytes(BlockState::Used), 50 * MIB + 2 * KIB);
    assert_eq!(bytes(BlockState::Free), 8 * MIB - 3 * KIB);

    mock.free(pinned).unwrap();
    let stats = Watch::stats(&*mock);
    assert_eq!((stats.capacity, stats.overflows), (58 * MIB, 3));
    assert_eq!(
        (stats.used, stats.peak),
        (50 * MIB + 2 * KIB, 50 * MIB + 3 * KIB)
    );
    assert_eq!((mock.trim(), mock.objects()), (4 * MIB, 2));
}
