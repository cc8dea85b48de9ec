//! On a real driver, where any validation message is a failure.

use std::thread;

use ash::vk;
use larder_vulkan::{Error, Tiling, Usage};

use crate::streaming::gpu::validated;
use crate::streaming::resource::{Resource, Shape};
use crate::{KIB, MIB, assert_refused, streaming};

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn the_streaming_example_defragments_and_keeps_all_contents() {
    streaming::main().unwrap();
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn a_validation_message_is_a_failure() {
    let outcome = validated(|gpu| {
        let (buffer, allocation) =
            Resource::bound(gpu, Shape::Buffer { bytes: KIB }, Usage::Upload)?;
        let range =
            vk::MappedMemoryRange::default().memory(gpu.memory.placement(allocation)?.memory());
        // SAFETY: the range breaks the rule of atoms, but lies in mapped memory. Nothing uses the buffer.
        unsafe {
            gpu.device
                .flush_mapped_memory_ranges(&[range.offset(1).size(vk::WHOLE_SIZE)])?;
            buffer.destroy(gpu);
        }
        Ok(())
    });
    let message = outcome.unwrap_err().to_string();
    assert!(
        message.contains("VUID-VkMappedMemoryRange-offset-00687"),
        "{message}"
    );
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn a_very_large_image_makes_the_round_trip() {
    let shape = Shape::Image {
        side: 2100,
        tiling: vk::ImageTiling::OPTIMAL,
    };
    let flat = Shape::Buffer {
        bytes: shape.bytes(),
    };
    let contents = b"seven b".repeat(shape.bytes() as usize / 7);
    validated(|gpu| {
        let (source, upload) = Resource::bound(gpu, flat, Usage::Upload)?;
        let (image, _) = Resource::bound(gpu, shape, Usage::Device)?;
        let (target, readback) = Resource::bound(gpu, flat, Usage::Readback)?;
        let stats = gpu.memory.stats();
        assert_eq!((stats.overflows, stats.used), (3, stats.capacity));
        gpu.memory.write(upload, 0, &contents)?;
        // SAFETY: there is one thread, and the resources last until the GPU is idle.
        unsafe {
            gpu.submit(|commands| source.copy_to(image, shape, gpu, commands))?;
            gpu.submit(|commands| image.copy_to(target, shape, gpu, commands))?;
            gpu.wait()?;
            [source, image, target]
                .into_iter()
                .for_each(|resource| resource.destroy(gpu));
        }
        let mut seen = vec![0; contents.len()];
        gpu.memory.read(readback, 0, &mut seen)?;
        assert!(seen == contents);
        Ok(())
    })
    .unwrap();
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn exhaustion_is_refused_before_the_driver_is_asked_for_too_much() {
    validated(|gpu| {
        let needs = vk::MemoryRequirements {
            size: 256 * MIB,
            alignment: 256,
            memory_type_bits: 1,
        };
        let ask = || gpu.memory.try_alloc(needs, Tiling::Linear, Usage::Device);
        let all = Vec::from_iter(std::iter::from_fn(|| ask().ok()));
        assert_refused!(ask(), Error::OverBudget { .. });
        gpu.memory.free(all[0].0)?;
        Ok(ask().map(drop)?)
    })
    .unwrap();
}

#[test]
#[ignore = "needs a Vulkan driver and the validation layer"]
fn threads_bind_and_fill_buffers_at_once() {
    validated(|gpu| {
        let work = |fill: u8| {
            let all = Vec::from_iter((1..200).map(|count| {
                let (shape, contents) = (
                    Shape::Buffer { bytes: count * 301 },
                    vec![fill; count as usize * 301],
                );
                let (buffer, allocation) = Resource::bound(gpu, shape, Usage::Upload).unwrap();
                gpu.memory.write(allocation, 0, &contents).unwrap();
                (buffer, allocation, contents)
            }));
            for (buffer, allocation, contents) in all {
                let mut seen = vec![0; contents.len()];
                gpu.memory.read(allocation, 0, &mut seen).unwrap();
                assert!(seen == contents);
                // SAFETY: nothing uses it.
                unsafe { buffer.destroy(gpu) };
                gpu.memory.free(allocation).unwrap();
            }
        };
        thread::scope(|scope| (1..=4).for_each(|fill| drop(scope.spawn(move || work(fill)))));
        assert_eq!(gpu.memory.stats().used, 0);
        Ok(())
    })
    .unwrap();
}
