//! Bad input and a failing driver: each has its own error, and changes nothing.

use ash::vk;
use larder_core::Watch;
use larder_vulkan::Usage::{Device, Upload};
use larder_vulkan::{Config, Error, Tiling};

use crate::mock::{Card, Mock, buffer};
use crate::{MIB, assert_refused};

fn changes_nothing(mock: &Mock, calls: impl FnOnce()) {
    let picture = || {
        (
            Vec::from_iter(mock.blocks()),
            mock.stats().used,
            mock.objects(),
        )
    };
    let before = picture();
    calls();
    assert_eq!(picture(), before);
}

#[test]
fn malformed_requests() {
    let mock = Mock::new(Card::discrete());
    mock.alloc(100, Device).unwrap();
    let ask =
        |size, align| mock.try_alloc(buffer(size, align).requirements, Tiling::Linear, Device);
    changes_nothing(&mock, || {
        assert_refused!(ask(0, 4), Error::ZeroSize);
        assert_refused!(ask(4, 0), Error::BadAlignment(0));
        assert_refused!(ask(4, 12), Error::BadAlignment(12));
        assert_refused!(ask(1536 * MIB + 1, 4), Error::TooLarge { .. });
        assert_refused!(ask(u64::MAX, 1 << 63), Error::TooLarge { .. });
        for bits in [0, 0b11, 1 << 31] {
            assert_refused!(mock.type_for(Upload, bits), Error::NoMemoryType { .. });
        }
    });
    assert_eq!(ask(4, 1 << 63).unwrap().1.offset(), 0);
}

#[test]
fn a_bad_setup() {
    let old = Card {
        api_version: vk::API_VERSION_1_0,
        ..Card::discrete()
    };
    assert_eq!(Mock::with(old, Config::new()).err(), Some(Error::OldDevice));
    let config = Config::new().with_heap_limit(3, MIB);
    assert_eq!(
        Mock::with(Card::discrete(), config).err(),
        Some(Error::NoSuchHeap(3))
    );
}

#[test]
fn stale_and_foreign_handles() {
    let [mock, other] = [(); 2].map(|()| Mock::new(Card::discrete()));
    let [stale, deferred] = [(); 2].map(|()| mock.alloc(100, Upload).unwrap().0);
    mock.free(stale).unwrap();
    mock.free_after(deferred, 1).unwrap();
    mock.alloc(100, Upload).unwrap();
    let foreign = [Upload, Device].map(|usage| other.alloc(100, usage).unwrap().0);

    for (handles, error) in [
        ([stale, deferred], Error::StaleHandle),
        (foreign, Error::ForeignHandle),
    ] {
        changes_nothing(&mock, || {
            for handle in handles {
                let results = [
                    mock.free(handle),
                    mock.free_after(handle, 1),
                    mock.placement(handle).map(drop),
                    mock.write(handle, 0, &[1]),
                    mock.read(handle, 0, &mut [0]),
                    mock.set_movable(handle, false),
                    mock.skip_move(handle),
                ];
                assert_eq!(results, [Err(error); 7]);
            }
        });
    }
}

#[test]
fn access_past_the_end() {
    let mock = Mock::new(Card::integrated());
    let (allocation, at) = mock.alloc(100, larder_vulkan::Usage::Readback).unwrap();
    for (offset, len) in [(0, 101), (100, 1), (101, 0), (u64::MAX, 2)] {
        let mut bytes = vec![1; len];
        assert_refused!(
            mock.write(allocation, offset, &bytes),
            Error::OutOfBounds { size: 100, .. }
        );
        assert_refused!(
            mock.read(allocation, offset, &mut bytes),
            Error::OutOfBounds { .. }
        );
    }
    assert_refused!(
        mock.flush(allocation, 1, u64::MAX),
        Error::OutOfBounds { .. }
    );
    assert_eq!(mock.gpu_read(at), [0; 100]);
}

#[test]
fn a_failing_driver() {
    let mock = Mock::new(Card::discrete());
    mock.alloc(100, Device).unwrap();
    let message = |size, usage| mock.add(buffer(size, 4), usage).unwrap_err().to_string();
    changes_nothing(&mock, || {
        mock.driver().fails_to_map = true;
        assert_eq!(
            message(100, Upload),
            "vkMapMemory failed with ERROR_MEMORY_MAP_FAILED"
        );
        mock.driver().fails_to_bind = true;
        for size in [100, 100 * MIB] {
            assert_eq!(
                message(size, Device),
                "vkBindBufferMemory failed with ERROR_OUT_OF_HOST_MEMORY"
            );
        }
        mock.driver().exhausted_types = u32::MAX;
        assert_eq!(
            message(MIB, Device),
            "vkAllocateMemory failed with ERROR_OUT_OF_DEVICE_MEMORY"
        );
    });
}
