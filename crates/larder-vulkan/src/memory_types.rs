//! Which memory types serve each use, and in what order.

use ash::vk::{self, MemoryPropertyFlags as Flags};

use crate::{Config, Usage};

/// For each use, the indices of the types that serve it, the best first.
pub(crate) struct Ranking([Vec<u32>; 3]);

impl Ranking {
    pub(crate) fn new(types: &[vk::MemoryType], config: &Config) -> Self {
        let mut barred = Flags::PROTECTED | Flags::LAZILY_ALLOCATED;
        if !config.device_coherent_memory {
            barred |= Flags::DEVICE_COHERENT_AMD;
        }
        Self(
            [Usage::Device, Usage::Upload, Usage::Readback].map(|usage| {
                let flags = |index: u32| types[index as usize].property_flags;
                let mut order: Vec<_> = (0..types.len() as u32)
                    .filter(|&index| !flags(index).intersects(barred))
                    .filter(|&index| {
                        usage == Usage::Device || flags(index).contains(Flags::HOST_VISIBLE)
                    })
                    .collect();
                // Among equals the driver lists the faster type first, so the sort must be stable.
                order.sort_by_key(|&index| drawbacks(usage, flags(index)));
                order
            }),
        )
    }

    /// The types among `type_bits` that serve a use, the best first.
    #[inline]
    pub(crate) fn candidates(&self, usage: Usage, type_bits: u32) -> impl Iterator<Item = u32> {
        let order = self.0[usage as usize].iter().copied();
        order.filter(move |index| type_bits >> index & 1 == 1)
    }
}

/// What is wrong with a type for a use, the gravest first. Memory that is both device-local and
/// host-visible is scarce on many cards, so each use avoids the half that it does not need.
fn drawbacks(usage: Usage, flags: Flags) -> (bool, [bool; 3]) {
    let local = flags.contains(Flags::DEVICE_LOCAL);
    let cached = flags.contains(Flags::HOST_CACHED);
    let coherent = flags.contains(Flags::HOST_COHERENT);
    let for_usage = match usage {
        Usage::Device => [!local, flags.contains(Flags::HOST_VISIBLE), cached],
        Usage::Upload => [local, !coherent, cached],
        Usage::Readback => [!cached, local, !coherent],
    };
    (flags.contains(Flags::DEVICE_COHERENT_AMD), for_usage)
}
