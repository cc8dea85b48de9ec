//! Single blocks: size, alignment, reallocation and zeroing.

use larder::Heap;
#[cfg(target_os = "linux")]
use larder_testkit::process::{resident_bytes_in, thread_page_faults};
use larder_testkit::{Shadow, isolated};

use crate::support::*;

/// Every size up to 1 KiB, then those at and around each eighth of a power of two.
fn boundary_sizes(largest: usize) -> impl Iterator<Item = usize> {
    let steps = (10..=largest.ilog2()).flat_map(|power| (8..16).map(move |n| n << (power - 3)));
    let around = steps.flat_map(|size: usize| [size - 1, size, size + 1]);
    (0..KIB).chain(around.filter(move |&size| size <= largest))
}

#[test]
fn the_whole_usable_size_belongs_to_the_block() {
    let shadow = Shadow::new();
    for size in boundary_sizes(72 * MIB) {
        let buffers = [(); 3].map(|()| Buffer::try_new(layout(size, 1)).unwrap());
        let blocks = buffers.each_ref().map(|buffer| {
            let usable = buffer.usable_size();
            assert!(usable >= size, "{usable} usable of {size}");
            assert!(usable <= size * 3 / 2 + 16, "{usable} usable of {size}");
            // SAFETY: the buffer outlives the block.
            unsafe { shadow.admit(buffer.start(), usable, 16) }.unwrap()
        });
        for block in blocks {
            shadow.retire(block).unwrap();
        }
    }
    HEAP.check().unwrap();
}

#[test]
fn blocks_of_size_zero_are_unique() {
    let shadow = Shadow::new();
    let aligns = [1, 16, 256, 4096, 128 * KIB].repeat(20);
    let buffers = aligns.into_iter().map(|align| {
        let buffer = Buffer::try_new(layout(0, align)).unwrap();
        let address = buffer.address() as u64;
        shadow.claim(address, 1, align as u64).unwrap();
        buffer
    });
    let buffers: Vec<Buffer> = buffers.collect();
    buffers.into_iter().for_each(Buffer::free_by_address);
    HEAP.check().unwrap();
}

#[test]
fn contains_knows_its_own_blocks_from_other_memory() {
    for size in SIZES {
        let buffer = Buffer::untouched(size);
        for offset in [0, size / 2, size - 1] {
            assert!(HEAP.contains(buffer.start().as_ptr().wrapping_add(offset)));
        }
    }
    let (on_stack, from_system) = (0_u8, Box::new(0_u8));
    let [null, top] = [0, usize::MAX].map(std::ptr::without_provenance);
    for foreign in [&raw const on_stack, &raw const *from_system, null, top] {
        assert!(!HEAP.contains(foreign), "{foreign:?}");
    }
}

#[test]
fn large_alignments_are_honoured_up_to_the_stated_limit() {
    const { assert!(Heap::MAX_ALIGN >= 64 * MIB) };
    let shadow = Shadow::new();
    for align in (0..=Heap::MAX_ALIGN.ilog2()).map(|power| 1 << power) {
        for size in [1, 5000, 100_000, align.min(64 * MIB) + 1] {
            let buffers = [(); 2].map(|()| Buffer::try_new(layout(size, align)).unwrap());
            let blocks = buffers.each_ref().map(|buffer| {
                assert!(buffer.usable_size() >= size);
                // SAFETY: the buffer outlives the block.
                unsafe { shadow.admit(buffer.start(), size, align) }.unwrap()
            });
            for block in blocks {
                shadow.retire(block).unwrap();
            }
            let [by_address, _by_layout] = buffers;
            by_address.free_by_address();
        }
    }
    HEAP.check().unwrap();
}

#[test]
fn an_over_aligned_block_keeps_contents_and_alignment_when_reallocated() {
    let shadow = Shadow::new();
    for align in [32, 64, 512, 4 * KIB, 64 * KIB, 2 * MIB, 64 * MIB] {
        for by_address in [false, true] {
            let mut buffer = Buffer::try_new(layout(10, align)).unwrap();
            // SAFETY: each block is retired before its buffer changes.
            let mut block = unsafe { shadow.admit(buffer.start(), 10, align) }.unwrap();
            for size in [100, 5000, 70_000, 3 * MIB, 58 * MIB, 80 * MIB, MIB, 900, 1] {
                let old = shadow.retire(block).unwrap();
                if by_address {
                    buffer.try_realloc(layout(size, align)).unwrap();
                } else {
                    assert!(buffer.resize(size));
                }
                // SAFETY: as above.
                block = unsafe { shadow.admit_resized(old, buffer.start(), size, align) }.unwrap();
            }
            shadow.retire(block).unwrap();
        }
    }
}

#[test]
fn reallocation_to_a_stricter_alignment_moves_the_block() {
    for size in [24, 3000, 300_000] {
        let mut buffers = [(); 4].map(|()| Buffer::filled(size, 5));
        for align in [64, 8 * KIB, MIB, 16] {
            for buffer in &mut buffers {
                buffer.try_realloc(layout(size, align)).unwrap();
                assert!(buffer.address().is_multiple_of(align) && buffer.holds(5));
            }
        }
    }
    HEAP.check().unwrap();
}

#[test]
fn reallocation_within_the_usable_size_stays_in_place() {
    for size in SIZES {
        let mut buffer = Buffer::untouched(size);
        let (address, usable) = (buffer.address(), buffer.usable_size());
        assert!(buffer.resize(usable));
        assert_eq!(buffer.address(), address, "{size} to {usable}");
        buffer.try_realloc(layout(size, 8)).unwrap();
        assert_eq!(buffer.address(), address, "{usable} to {size}");
    }
}

#[test]
fn a_large_block_shrinks_and_grows_in_place_where_there_is_room() {
    isolated(|| {
        let mut buffer = Buffer::filled(16 * MIB, 3);
        let address = buffer.address();
        for size in [MIB, 2 * MIB, 5 * MIB + 1, 16 * MIB] {
            assert!(buffer.resize(size));
            assert_eq!(buffer.address(), address, "to {size}");
            assert!(buffer.usable_size() < 2 * size && buffer.starts_with(MIB, 3));
            HEAP.check().unwrap();
        }
    });
}

#[test]
fn a_block_that_shrinks_then_grows_zeroed_has_a_zero_new_part() {
    isolated(|| {
        // The heap has no zeroing `realloc`. Like `Allocator::grow_zeroed`, this takes a zeroed
        // block, which is cut from the dirty tail that shrinking gave back.
        for size in SIZES {
            let mut shrunk = Buffer::filled(size, 0xff);
            assert!(shrunk.resize(size / 3));
            for grown in [size / 2, size] {
                let mut zeroed = Buffer::try_zeroed(layout(grown, 8)).unwrap();
                assert!(zeroed.holds(0), "{grown} after {size}");
                zeroed.fill(0xff);
            }
            assert!(shrunk.holds(0xff));
        }
    });
}

#[test]
fn zeroed_blocks_are_zero_in_reused_and_in_released_memory() {
    isolated(|| {
        for trim in [false, true] {
            for size in [200, 50_000, 3000, 300_000, 5 * MIB] {
                let mut dirty = fill(12 * MIB, size);
                // Survivors leave pages that are only partly free.
                dirty.retain(|buffer| (buffer.address() / size).is_multiple_of(101));
                if trim {
                    HEAP.trim();
                }
                let zeroed = (0..12 * MIB / size).map(|_| Buffer::try_zeroed(layout(size, 8)));
                for mut buffer in zeroed.collect::<Result<Vec<_>, _>>().unwrap() {
                    assert!(buffer.holds(0), "size {size}, trim {trim}");
                    buffer.fill(0xff);
                }
                assert!(dirty.iter().all(|buffer| buffer.holds(1)));
            }
        }
    });
}

#[test]
#[cfg(target_os = "linux")]
fn zeroed_allocation_leaves_fresh_pages_untouched() {
    isolated(|| {
        // With huge pages, touching a neighbour would make part of the block resident.
        HEAP.set_huge_pages(larder::HugePages::Never);
        HEAP.warm_thread().unwrap();
        for state in ["fresh", "released"] {
            let faults = thread_page_faults();
            let sizes = [MIB, 24 * MIB, 64 * MIB];
            let mut buffers = sizes.map(|size| Buffer::try_zeroed(layout(size, 8)).unwrap());
            assert!(thread_page_faults() - faults < 200, "{state}");
            for (buffer, size) in buffers.iter_mut().zip(sizes) {
                let resident = resident_bytes_in(buffer.start(), size);
                assert!(resident <= size / 8, "{resident} of {size} {state} bytes");
            }
            buffers[0].fill(1);
            buffers[1].fill(1);
            drop(buffers);
            HEAP.trim();
        }
    });
}
