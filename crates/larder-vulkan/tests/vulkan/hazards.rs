//! Vulkan's rules. The mock holds every test to them; these provoke each one.

use ash::vk::{self, Handle};
use larder_vulkan::Usage::{Device, Readback, Upload};
use larder_vulkan::{Config, Error};

use crate::mock::{CACHED, Card, LOCAL, Mock, Resource, VISIBLE, buffer, image};
use crate::{KIB, MIB, assert_refused};

#[test]
fn linear_and_optimal_resources_share_no_granularity_page() {
    for (granularity, objects) in [(1, 1), (64, 1), (256, 1), (KIB, 2), (128 * KIB, 2)] {
        let mock = Mock::new(Card {
            granularity,
            ..Card::discrete()
        });
        let mut live = Vec::new();
        for round in 0..300 {
            // Alignment pushes each towards its next neighbour, and frees leave holes between the kinds.
            let kind = [buffer, image][round as usize % 2];
            let handle = mock.create(kind(1 + round * 37 % 700, 1 << (round % 11)));
            live.push((handle, mock.bind(handle, Device).unwrap().0));
            if round % 3 == 2 {
                let (handle, allocation) = live.remove(live.len() / 2);
                mock.driver().resources.remove(&handle);
                mock.free(allocation).unwrap();
            }
        }
        assert_eq!(mock.objects(), objects);
    }
}

#[test]
fn flush_ranges_are_multiples_of_the_atom_size() {
    for atom in [1, 64, 256] {
        let mock = Mock::new(Card {
            atom,
            ..Card::integrated()
        });
        mock.alloc(10, Readback).unwrap();
        let (allocation, at) = mock.alloc(1000, Readback).unwrap();
        mock.write(allocation, 250, &[7; 10]).unwrap();
        assert_eq!(
            mock.gpu_read(at)[249..261],
            [0, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 0]
        );
        mock.invalidate(allocation, 999, 1).unwrap();
        mock.flush(allocation, 1000, 0).unwrap();

        let atoms = |start: u64, end: u64| {
            at.offset() + start / atom * atom..at.offset() + end.next_multiple_of(atom)
        };
        assert_eq!(mock.driver().synced, [atoms(250, 260), atoms(999, 1000)]);
    }
}

#[test]
fn a_flush_range_stops_at_the_end_of_an_odd_sized_memory_object() {
    let mock = Mock::new(Card::integrated());
    let odd = Resource {
        requires_dedicated: true,
        ..buffer(1000, 4)
    };
    let (allocation, _) = mock.add(odd, Readback).unwrap();
    mock.flush(allocation, 990, 5).unwrap();
    assert_eq!(mock.driver().synced.pop(), Some(768..1000));
}

#[test]
fn a_flush_or_invalidation_spares_the_neighbours() {
    let mock = Mock::new(Card::integrated());
    let [(first, first_at), (second, second_at)] =
        [(); 2].map(|()| mock.alloc(4, Readback).unwrap());
    mock.gpu_write(first_at, b"gpus");
    mock.write(second, 0, b"host").unwrap();

    // SAFETY: the allocation has four bytes, which nothing else is using.
    unsafe { second_at.mapped().unwrap().write(b'm') };
    let mut seen = [0; 4];
    mock.read(first, 0, &mut seen).unwrap();
    mock.flush(second, 0, 1).unwrap();
    assert_eq!((&seen, &*mock.gpu_read(second_at)), (b"gpus", &b"most"[..]));
}

#[test]
fn coherent_memory_is_not_flushed() {
    let mock = Mock::new(Card::discrete());
    let (allocation, at) = mock.alloc(4, Upload).unwrap();
    mock.write(allocation, 0, b"seen").unwrap();
    assert_eq!(mock.gpu_read(at), b"seen");
    assert!(mock.driver().synced.is_empty());
}

#[test]
fn the_allocation_count_is_counted_by_the_caller() {
    let lone = Resource {
        requires_dedicated: true,
        ..buffer(16, 4)
    };
    for (config, limit) in [
        (Config::new(), 4096),
        (Config::new().with_allocation_limit(9), 9),
    ] {
        let mock = Mock::with(Card::discrete(), config).unwrap();
        // A kept chunk must not count against the limit.
        mock.free(mock.alloc(1, Upload).unwrap().0).unwrap();
        let add = || {
            mock.driver().resources.clear();
            mock.add(lone, Device)
        };
        let all = Vec::from_iter((0..limit).map(|_| add().unwrap().0));
        assert_eq!(add(), Err(Error::TooManyAllocations(limit)));
        assert_eq!(mock.alloc(1, Upload), Err(Error::TooManyAllocations(limit)));
        mock.free(all[0]).unwrap();
        add().unwrap();
    }
}

#[test]
fn a_required_dedicated_allocation_is_bound_at_offset_zero() {
    let mock = Mock::new(Card::discrete());
    for kind in [buffer, image] {
        mock.add(kind(100, 4), Device).unwrap();
        for size in [1, 1, 1001, 40 * MIB] {
            let handle = mock.create(Resource {
                requires_dedicated: true,
                ..kind(size, 256)
            });
            let (_, at) = mock.bind(handle, Device).unwrap();
            let owner = mock.driver().memory(at.memory().as_raw()).owner;
            assert_eq!((at.offset(), owner), (0, Some(handle)));
        }
    }
    assert_eq!(mock.plan_moves(u64::MAX), Ok(Vec::new()));
}

#[test]
fn memory_is_mapped_once() {
    let mock = Mock::new(Card::discrete());
    for value in 0..100 {
        let (allocation, at) = mock.alloc(100 * KIB, Upload).unwrap();
        mock.write(allocation, 5, &[value]).unwrap();
        assert_eq!(mock.gpu_read(at)[5], value);
    }
    assert_eq!(mock.objects(), 3);
    assert_eq!(mock.driver().maps, 3);
}

#[test]
fn device_address_buffers_get_their_allocation_flag() {
    let mock = Mock::new(Card {
        has_device_address: true,
        ..Card::discrete()
    });
    for (size, requires_dedicated) in [(100, false), (100, true), (100 * MIB, false)] {
        let resource = Resource {
            has_device_address: true,
            requires_dedicated,
            ..buffer(size, 4)
        };
        let (_, at) = mock.add(resource, Device).unwrap();
        assert!(
            mock.driver()
                .memory(at.memory().as_raw())
                .has_device_address
        );
    }
}

#[test]
fn amd_device_coherent_types_are_skipped_unless_enabled() {
    let amd =
        vk::MemoryPropertyFlags::DEVICE_COHERENT_AMD | vk::MemoryPropertyFlags::DEVICE_UNCACHED_AMD;
    let mut card = Card::discrete();
    card.types
        .extend([(0, LOCAL | amd), (1, VISIBLE | CACHED | amd)]);

    let mock = Mock::new(card.clone());
    for usage in [Device, Upload, Readback] {
        assert_refused!(mock.type_for(usage, 0b110_0000), Error::NoMemoryType { .. });
    }
    let mock = Mock::new(Card {
        has_device_coherent_memory: true,
        ..card
    });
    assert_eq!(mock.type_for(Device, 0b110_0000), Ok(5));
    assert_eq!(mock.type_for(Readback, 0b110_0100), Ok(2));
}

#[test]
fn nothing_is_freed_before_the_gpu_has_finished_with_it() {
    let mock = Mock::new(Card::discrete());
    for size in [KIB, 50 * MIB] {
        let (allocation, busy) = mock.alloc(size, Device).unwrap();
        mock.driver().memory(busy.memory().as_raw()).jobs = 1;
        mock.free_after(allocation, 7).unwrap();
        assert_eq!((mock.retire(6), mock.trim()), (0, 0));

        let (other, at) = mock.alloc(size, Device).unwrap();
        assert_ne!(at, busy);
        mock.free(other).unwrap();
        assert_eq!(mock.stats().used, size);

        mock.driver().memory(busy.memory().as_raw()).jobs = 0;
        assert_eq!(mock.retire(7), 1);
        mock.trim();
        assert_eq!((mock.objects(), mock.stats().used), (0, 0));
    }
}
