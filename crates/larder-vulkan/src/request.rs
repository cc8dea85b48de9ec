//! What an allocation is asked for.

use ash::vk;

/// What memory will be used for, which decides its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Usage {
    /// The GPU works on it. It is device-local while there is room, and need not be mapped.
    Device,
    /// The host writes it and the GPU reads it. It is mapped.
    Upload,
    /// The GPU writes it and the host reads it. It is mapped, and cached if possible.
    Readback,
}

/// How a resource lies in memory. The two kinds may not share a `bufferImageGranularity` page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Tiling {
    /// A buffer, or an image with linear tiling.
    Linear,
    /// An image with optimal tiling.
    Optimal,
}

/// What a memory object can be dedicated to.
#[derive(Clone, Copy)]
pub(crate) enum Resource {
    Buffer(vk::Buffer),
    Image(vk::Image),
}

#[derive(Clone, Copy)]
pub(crate) enum Dedication {
    None,
    Preferred(Resource),
    Required(Resource),
}

#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(crate) requirements: vk::MemoryRequirements,
    pub(crate) tiling: Tiling,
    pub(crate) usage: Usage,
    pub(crate) dedication: Dedication,
}
