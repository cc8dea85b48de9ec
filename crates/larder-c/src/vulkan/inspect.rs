//! The allocator's statistics and budgets.

use super::names::*;
use super::{larder_vulkan, with};
use crate::arguments;
use crate::backing::past_limit;
use crate::buffers::Listing;
use crate::pool_stats::{larder_pool_figures, not_shown};
use crate::status::*;
use crate::track::categories::{LARDER_NO_CATEGORY, larder_category};
use crate::track::charges::charge_to;

/// The figures of one of the device's heaps.
#[repr(C)]
pub struct larder_vulkan_heap {
    /// The heap's size.
    pub size: VkDeviceSize,
    /// An estimate of the most that the allocator should hold now. It can be less than `held`.
    pub budget: VkDeviceSize,
    /// The size of the allocator's memory objects.
    pub held: VkDeviceSize,
    /// The most that `held` has been.
    pub peak: VkDeviceSize,
}

impl larder_vulkan {
    pub(super) fn publish(&self) -> Option<()> {
        let shown = self.shown.as_ref()?;
        past_limit(|| shown.watch(&self.memory));
        Some(())
    }
}

/// The figures of all heaps together. `capacity` is the device memory that is held, and `used` includes
/// padding, deferred frees and the targets of planned moves. An overflow is a new memory object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_stats(
    vulkan: *const larder_vulkan,
    figures: *mut larder_pool_figures,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            arguments::write(figures, "figures", it.memory.stats().into())
        })
    }
}

/// Sets `*count` to the number of the device's heaps, and lists the first `capacity` in its order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_heaps(
    vulkan: *const larder_vulkan,
    heaps: *mut larder_vulkan_heap,
    capacity: usize,
    count: *mut usize,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            let listing = Listing::new(heaps, capacity, count)?;
            let heaps = past_limit(|| it.memory.heaps()).into_iter();
            listing.fill(heaps.map(|heap| larder_vulkan_heap {
                size: heap.size,
                budget: heap.budget,
                held: heap.held,
                peak: heap.peak,
            }));
            Ok(())
        })
    }
}

/// Verifies the allocator's records.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_check(vulkan: *const larder_vulkan) -> larder_status {
    let check = |it: &larder_vulkan| {
        past_limit(|| it.memory.check()).map_err(|error| fail(LARDER_CORRUPT, error))
    };
    // SAFETY: C's contract.
    unsafe { with(vulkan, check) }
}

/// Renews the figures and the map that the tracker shows under the allocator's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_publish(vulkan: *const larder_vulkan) -> larder_status {
    // SAFETY: C's contract.
    unsafe { with(vulkan, |it| it.publish().ok_or_else(not_shown)) }
}

/// Keeps the bytes that were last published as used charged to a category. See `larder_charge`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn larder_vulkan_charge_to(
    vulkan: *const larder_vulkan,
    category: larder_category,
) -> larder_status {
    // SAFETY: C's contract.
    unsafe {
        with(vulkan, |it| {
            charge_to(it.shown.as_ref(), category, LARDER_NO_CATEGORY)
        })
    }
}
